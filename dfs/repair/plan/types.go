package plan

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

// Chunk is a chunk that some file has.
type Chunk struct {
	ID          chunk.ID
	Size        int64
	Replication int
	// Stores have just acknowledged it. They count only the first time that the chunk is wanted.
	Stores []replica.StoreID
}

// Member is a store that belongs to the cluster, whether or not it is there now.
type Member struct {
	Store replica.StoreID
	Host  string
	// LostSince is when it was last given up after its grace, or zero if it has been seen since.
	LostSince time.Time
}

// Request asks where to write a chunk.
type Request struct {
	Copies int
	Size   int64
	// Near is the writer's own host, if it has one.
	Near string
	// File is any name that all chunks of one file share. They are spread evenly, whatever else is written meanwhile.
	File string
	// Exclude lists stores that have the chunk already, or have failed to take it.
	Exclude []replica.StoreID
}

// Health counts a chunk's copies.
type Health struct {
	// Replication is how many are wanted: 0 for a chunk that no file has.
	Replication int
	// Good copies can be read now.
	Good int
	// Away names the hosts of copies whose stores are not there now.
	Away []string
}

// Totals counts chunks.
type Totals struct {
	// Chunks are those that files have. Of them, Lost have no good copy now, and Short some but too few.
	Chunks, Short, Lost int64
	// Unknown chunks are on some store, but no file or tombstone has them. One that is being written is among them.
	Unknown int64
	// Doomed chunks have a tombstone.
	Doomed int64
}

// Store describes a member.
type Store struct {
	// Place has no Agent unless the store is Live.
	replica.Place
	// Info is the last that was heard, if any has been.
	Info replica.Info
	// Replicas counts those that it is known to hold.
	Replicas int64
	Live     bool
	// Listed says that it is live, and its inventory has been read.
	Listed   bool
	Draining bool
	// Replaced says that its host has come back with another store.
	Replaced bool
}

// TooFewError says that too few hosts can take a chunk.
type TooFewError struct {
	// Copies were asked for, of Size bytes, and Usable hosts could take one.
	Copies, Usable int
	Size           int64
	// The other hosts, by what rules each out.
	Full, Faulty, Draining, Excluded, Away int
}

func (e *TooFewError) Error() string {
	text := fmt.Sprintf("%s needed, and %s can take one",
		english.Plural(e.Copies, "copy is", "copies on different hosts are"), english.Plural(e.Usable, "host", "hosts"))
	for _, other := range []struct {
		hosts     int
		one, many string
	}{
		{e.Full, "is full", "are full"},
		{e.Faulty, "has no data folder that works", "have no data folder that works"},
		{e.Draining, "is being removed", "are being removed"},
		{e.Excluded, "has been tried", "have been tried"},
		{e.Away, "is down", "are down"},
	} {
		if other.hosts > 0 {
			text += "; " + english.Plural(other.hosts, other.one, other.many)
		}
	}
	if e.Faulty > 0 {
		return text + ": `gomr cluster status` says what is wrong with the folders"
	}
	if e.Full > 0 {
		return text + ": free " + humanize.IBytes(uint64(e.Size)) + " or more on a full host, or add a host"
	}
	return text + ": bring hosts up, add some, or lower the replication"
}
