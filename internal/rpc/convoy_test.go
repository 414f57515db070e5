package rpc

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// doubler holds each call until its gate is closed, and counts those that it holds.
type doubler struct {
	client *Client
	gate   chan struct{}
	held   atomic.Int64
}

func newDoubler(t *testing.T) *doubler {
	t.Helper()
	d, s := &doubler{gate: make(chan struct{})}, new(Server)
	HandleTogether(s, "double", func(ctx context.Context, n int) (int, error) {
		d.held.Add(1)
		defer d.held.Add(-1)
		select {
		case <-d.gate:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		switch n {
		case -1:
			return 0, &RemoteError{Message: "too low", Code: "low"}
		case -2:
			panic("oops")
		}
		return 2 * n, nil
	})
	d.client = connect(t, s)
	return d
}

func (d *doubler) check(t *testing.T, n int) {
	t.Helper()
	if got, err := CallTogether[int](t.Context(), d.client, "double", n); got != 2*n || err != nil {
		t.Errorf("twice %d is %d, %v", n, got, err)
	}
}

func (d *doubler) holds(t *testing.T, want int64) {
	t.Helper()
	if synctest.Wait(); d.held.Load() != want {
		t.Errorf("the server has %d calls, want %d", d.held.Load(), want)
	}
}

func TestCallsThatWaitTravelAsOneAndEndApart(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDoubler(t)
		var calls sync.WaitGroup
		calls.Go(func() { d.check(t, 1000) })
		d.holds(t, 1)
		for n := range convoySize + 10 {
			calls.Go(func() { d.check(t, n) })
		}
		for n, want := range map[int]RemoteError{-1: {Message: "too low", Code: "low"}, -2: {Message: "panic: oops"}} {
			calls.Go(func() {
				_, err := CallTogether[int](t.Context(), d.client, "double", n)
				if got, ok := errors.AsType[*RemoteError](err); !ok || got.Code != want.Code || !strings.HasPrefix(got.Message, want.Message) {
					t.Errorf("twice %d gives %v, want %v", n, err, want)
				}
			})
		}
		d.holds(t, 1)
		d.gate <- struct{}{}
		d.holds(t, convoySize)
		close(d.gate)
		calls.Wait()
	})
}

func TestGivingUpEndsOnlyOneCallOfAConvoy(t *testing.T) {
	for _, left := range []bool{false, true} {
		bubble(t, func(t *testing.T) {
			d := newDoubler(t)
			var calls sync.WaitGroup
			calls.Go(func() { d.check(t, 1) })
			d.holds(t, 1)
			ctx, giveUp := context.WithCancel(t.Context())
			calls.Go(func() { d.check(t, 2) })
			calls.Go(func() {
				if _, err := CallTogether[int](ctx, d.client, "double", 3); !errors.Is(err, context.Canceled) {
					t.Errorf("the call that was given up gives %v", err)
				}
			})
			if d.holds(t, 1); left {
				d.gate <- struct{}{}
				d.holds(t, 2)
			}
			giveUp()
			d.holds(t, 1)
			close(d.gate)
			calls.Wait()
			d.check(t, 4)
		})
	}
}

func TestHeavyCallsWaitForNone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var s Server
		var both, calls sync.WaitGroup
		both.Add(2)
		HandleTogether(&s, "size", func(_ context.Context, data []byte) (int, error) {
			both.Done()
			both.Wait()
			return len(data), nil
		})
		client := connect(t, &s)
		for _, size := range []int{1, heavyRequest} {
			calls.Go(func() {
				if got, err := CallTogether[int](t.Context(), client, "size", make([]byte, size)); got != size || err != nil {
					t.Errorf("%d bytes are %d, %v", size, got, err)
				}
			})
			synctest.Wait()
		}
		calls.Wait()
	})
}
