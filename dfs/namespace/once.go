package namespace

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gomr/internal/rpc"
)

// outcomeLife is how long a silent client's outcomes are stored.
const outcomeLife = time.Hour

// outcome is how a mutation ended. A failure is stored too, or a delayed
// first attempt could succeed after its repeat was refused.
type outcome[Reply any] struct {
	Reply Reply
	Error *rpc.RemoteError
}

var errForsaken = errors.New("the caller no longer waits for this call")

// once applies a mutation in one transaction with its outcome, unless that is stored already.
func once[Request, Reply any](ctx context.Context, s *Server, m mutation[Request], apply func(tree, Request) (Reply, error)) (Reply, error) {
	var result outcome[Reply]
	frozen := s.frozen()
	err := s.update(func(t tree) error {
		var stored bool
		if result, stored = load[outcome[Reply]](t.Local, m.Ticket.key(keyOutcome)); stored {
			return nil
		}
		if t.ended(m.Ticket) || ctx.Err() != nil {
			return errForsaken
		}
		err := t.Try(func() (err error) {
			if frozen != nil {
				return frozen
			}
			result.Reply, err = apply(t, m.Request)
			return err
		})
		if err != nil {
			result = outcome[Reply]{Error: encodeError(err)}
		}
		t.raiseFloor(m.Ticket, m.Floor)
		store(t.Local, m.Ticket.key(keyOutcome), result)
		return nil
	})
	if err == nil && result.Error != nil {
		err = result.Error
	}
	return result.Reply, err
}

func callerKey(kind byte, id ticket) []byte { return append([]byte{kind}, id.Client[:]...) }

// ended reports whether a mutation has an outcome, or has been given up by its client.
func (t tree) ended(id ticket) bool {
	caller, _ := load[callerRecord](t.Local, callerKey(keyCaller, id))
	return id.Number < caller.Floor || t.Local.Get(id.key(keyOutcome)) != nil
}

// raiseFloor forgets the outcomes that a client will not ask for again.
func (t tree) raiseFloor(id ticket, floor uint64) {
	caller, _ := load[callerRecord](t.Local, callerKey(keyCaller, id))
	var old []ticket
	for number := range t.Local.Scan(callerKey(keyOutcome, id), nil) {
		if uint64(intAt(number, 0)) >= floor {
			break
		}
		old = append(old, ticket{id.Client, uint64(intAt(number, 0))})
	}
	for _, id := range old {
		t.Local.Delete(id.key(keyOutcome))
	}
	store(t.Local, callerKey(keyCaller, id), callerRecord{max(caller.Floor, floor), t.now.UnixNano()})
}

// forgetCallers drops all that is stored for the clients that have long been silent.
func (s *Server) forgetCallers() error {
	silent := func(t tree, caller callerRecord) bool { return t.now.Sub(time.Unix(0, caller.Heard)) > outcomeLife }
	var ids []ticket
	err := s.view(func(t tree) error {
		for client, value := range t.Local.Scan([]byte{keyCaller}, nil) {
			if silent(t, parse[callerRecord](value)) {
				ids = append(ids, ticket{Client: [16]byte(client)})
			}
		}
		return nil
	})
	for batch := range slices.Chunk(ids, batchSize) {
		err = errors.Join(err, s.update(func(t tree) error {
			for _, id := range batch {
				if caller, _ := load[callerRecord](t.Local, callerKey(keyCaller, id)); silent(t, caller) {
					t.Local.Delete(callerKey(keyCaller, id))
					t.Local.Take(callerKey(keyOutcome, id), math.MaxInt)
				}
			}
			return nil
		}))
	}
	return err
}
