package agent

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// ear is a link that has received so many bytes. A look at it takes as long as pause says.
type ear struct {
	bytes, pause atomic.Int64
}

func (e *ear) Received() int64 {
	time.Sleep(time.Duration(e.pause.Swap(0)))
	return e.bytes.Load()
}

func (*ear) Done() <-chan struct{} { return nil }

func TestLease(t *testing.T) {
	const lease, second = 12 * time.Second, time.Second
	for name, c := range map[string]struct {
		hello         bool
		lease, beats  time.Duration
		stopped       time.Duration // from the second beat on
		after, within time.Duration
	}{
		"no hello":                    {after: helloLease - 5*second, within: helloLease},
		"no lease":                    {hello: true, after: time.Hour, within: time.Hour},
		"silence":                     {hello: true, lease: lease, beats: 30 * second, after: 41 * second, within: 42 * second},
		"a short stop":                {hello: true, lease: lease, beats: 30 * second, stopped: 9 * second, after: 41 * second, within: 42 * second},
		"waking to bytes that waited": {hello: true, lease: lease, beats: 10 * second, stopped: 20 * second, after: 22 * second, within: 23 * second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var link ear
			leases, began := make(chan time.Duration, 1), time.Now()
			if c.hello {
				leases <- c.lease
			}
			go func() {
				for beat := range c.beats / second {
					time.Sleep(second)
					if link.bytes.Add(1); beat == 1 {
						link.pause.Store(int64(c.stopped))
					}
				}
			}()
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			err := watchLease(ctx, &link, leases)
			if took := time.Since(began); took < c.after || took > c.within || (err == nil) != (took == time.Hour) {
				t.Errorf("%s: got %v after %v", name, err, took)
			}
		})
	}
}
