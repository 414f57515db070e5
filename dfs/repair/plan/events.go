package plan

import (
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

// Session names one stay of a store, from Joined to Left. It is never 0, and never used again.
type Session uint64

// Call names a Copy, Verify or Delete.
type Call uint64

// Event is something that has happened. One of a session that is over is ignored.
type Event interface{ apply(p *Planner) }

// The events.
type (
	// Tick says only that time has passed.
	Tick struct{}
	// Joined starts a session, and ends any other of that store or host. The store's news must be flowing already.
	Joined struct {
		Session Session
		Place   replica.Place
		Info    replica.Info
	}
	// Left ends a session, and with it all its calls.
	Left struct{ Session Session }
	// Told brings a store's news.
	Told struct {
		Session Session
		News    replica.News
	}
	// Listed brings part of the answer to a List.
	Listed struct {
		Session Session
		Entries []replica.Entry
	}
	// ListEnded comes after all of a List's parts.
	ListEnded struct {
		Session Session
		Err     error
	}
	// Done answers a call.
	Done struct {
		Call Call
		Err  error
	}
	// Wanted says that files have some chunks, or that their replication has changed.
	Wanted struct{ Chunks []Chunk }
	// Doomed says that some chunks have durable tombstones. That is final.
	Doomed struct{ IDs []chunk.ID }
	// Suspected says that a reader could not read a replica.
	Suspected struct {
		ID    chunk.ID
		Store replica.StoreID
	}
	// Drain asks for a host to be emptied. A DrainEnded answers it, unless an Undrain comes first.
	Drain struct {
		Host string
		// ToFewer makes do with a copy on each other host, where they are fewer than a chunk's replication.
		ToFewer bool
	}
	// Undrain puts a host back in use.
	Undrain struct{ Host string }
	// Forget ends the membership of a host's stores.
	Forget struct{ Host string }
	// SetGrace changes the grace period.
	SetGrace struct{ Grace time.Duration }
	// PauseDeletion stops all deletion, or lets it go on.
	PauseDeletion struct{ Paused bool }
)

// Action is something to do. Actions may be carried out in any order, and at once.
type Action interface{ action() }

// The actions.
type (
	// List asks for a store's inventory.
	List struct{ On Session }
	// Copy has a store pull a chunk, in place of any rotten replica.
	Copy struct {
		Call   Call
		On     Session
		ID     chunk.ID
		From   []replica.Place
		Within time.Duration
	}
	// Verify has a store read a replica from its disk.
	Verify struct {
		Call   Call
		On     Session
		ID     chunk.ID
		Within time.Duration
	}
	// Delete has a store remove replicas. It must not be given up while its
	// session lasts, or it might take effect long after it was thought to be over.
	Delete struct {
		Call Call
		On   Session
		IDs  []chunk.ID
	}
	// Cancel gives up a Copy whose source has left. A Done is still due.
	Cancel struct{ Call Call }
	// SaveMembers says that [Planner.Members] has changed.
	SaveMembers struct{}
	// DropTombstones says that no member holds these doomed chunks, or ever will.
	DropTombstones struct{ IDs []chunk.ID }
	// DrainEnded answers a Drain. After an error the host is in use as before.
	DrainEnded struct {
		Host string
		Err  error
	}
	// Note is a sentence for the log.
	Note struct{ Text string }
)

func (List) action()           {}
func (Copy) action()           {}
func (Verify) action()         {}
func (Delete) action()         {}
func (Cancel) action()         {}
func (SaveMembers) action()    {}
func (DropTombstones) action() {}
func (DrainEnded) action()     {}
func (Note) action()           {}
