package namespace

import (
	"context"
	"errors"
	"fmt"

	"gomr/dfs/namespace/snapshot"
	"gomr/dfs/namespace/table"
	"gomr/dfs/replica"
)

// epochShift puts the epoch above the count in a sequence, so a recovered namespace's snapshots follow all before it.
const epochShift = 40

// Admit checks a store, and has it join the warden. If the store proves the
// namespace to be out of date, this and all later calls fail with [ErrOutOfDate].
func (s *Server) Admit(ctx context.Context, place replica.Place, client *replica.Client) error {
	info, err := client.Info(ctx)
	switch {
	case err != nil:
		return err
	case info.Cluster != s.identity.Cluster:
		return &replica.ForeignError{Dir: "the store on " + place.Host, Identity: info.Identity, Name: info.Name, Asked: s.identity}
	case info.Store != place.Store:
		return fmt.Errorf("%s has the store %s, not %s", place.Host, info.Store, place.Store)
	}
	// Only a store that has joined since the start can have anything later from this server.
	if s.clientOf(info.Store) == nil && info.Snapshot > s.firstSequence && info.Epoch <= s.identity.Epoch {
		s.outdate(place.Host + " has a later snapshot")
	}
	if err := s.Witness(place.Host, info.Identity); err != nil {
		return err
	}
	if info.Epoch < s.identity.Epoch {
		if err := client.Adopt(ctx, s.identity); err != nil {
			return err
		}
	}
	if err := s.warden.Join(place, client); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[info.Store] = client
	return nil
}

// Witness is for a host whose store refused to open, because it has the identity found.
// If that proves the namespace to be out of date, it returns the error that all calls now get.
func (s *Server) Witness(host string, found replica.Identity) error {
	if found.Cluster == s.identity.Cluster && found.Epoch > s.identity.Epoch {
		s.outdate(host + " has been recovered by another coordinator")
	}
	return s.outdated()
}

func errOutdated(proof string) error { return fmt.Errorf("%s: %w", proof, ErrOutOfDate) }

// outdate stops everything, and for good: the next start may not meet the proof.
func (s *Server) outdate(proof string) {
	if err := errOutdated(proof); !s.refusal.CompareAndSwap(nil, &err) {
		return
	}
	s.warden.DeleteNothing()
	err := s.db.Update(func(tx *table.Tx) error {
		store(tx.Local, []byte{keySelf}, selfRecord{s.identity.Cluster, s.identity.Epoch, proof})
		return nil
	})
	s.log("%v", errors.Join(s.outdated(), err))
}

func (s *Server) outdated() error {
	if err := s.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Server) clientOf(id replica.StoreID) *replica.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients[id]
}

// roll counts the members from before the start that have joined, and names the hosts of those that may yet.
func (s *Server) roll() (heard int, awaited []string) {
	for _, member := range s.warden.Stores() {
		switch {
		case !s.elders[member.Store]:
		case s.clientOf(member.Store) != nil:
			heard++
		case !member.Replaced:
			awaited = append(awaited, member.Host)
		}
	}
	return heard, awaited
}

// trusted reports whether the namespace is known not to be an old copy. Until
// then it serves calls, but deletes and expires nothing, and writes no snapshot.
//
// Any one store may have missed all that came after a backup. So it takes all
// members; or, once the others have had a lease to join, a majority that must
// include a holder of any later snapshot; or, after the grace, any majority.
func (s *Server) trusted() bool {
	if s.outdated() != nil {
		return false
	}
	if s.vouched.Load() {
		return true
	}
	heard, awaited := s.roll()
	config, waited := s.settings(), s.now().Sub(s.started)
	enough := waited >= config.Lease && len(awaited) < snapshot.Copies || waited >= max(config.Grace, config.Lease)
	if len(awaited) > 0 && (!enough || heard <= len(awaited)) {
		return false
	}
	s.vouched.Store(true)
	s.warden.PauseDeletion(false)
	return true
}

func (s *Server) targets() (targets []snapshot.Target) {
	for _, member := range s.warden.Stores() {
		if client := s.clientOf(member.Store); member.Live && client != nil {
			targets = append(targets, snapshot.Target{Place: member.Place, Client: client, Leaving: member.Draining})
		}
	}
	return targets
}
