package agent

import (
	"context"
	"fmt"
	"time"
)

const (
	// helloLease is the lease until Hello gives one.
	helloLease    = time.Minute
	looksPerLease = 24
)

// heard is the part of a link that shows life.
type heard interface {
	Received() int64
	Done() <-chan struct{}
}

// watchLease returns nil when ctx or the link ends, and an error when the link has
// been silent for its lease. That comes from leases; at 0 there is none.
func watchLease(ctx context.Context, link heard, leases <-chan time.Duration) error {
	lease := helloLease
	ticker := time.NewTicker(lease / looksPerLease)
	defer ticker.Stop()
	looked := time.Now()
	renewed, received := looked, link.Received()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-link.Done():
			return nil
		case lease = <-leases:
			if looked, renewed = time.Now(), time.Now(); lease > 0 {
				ticker.Reset(max(lease/looksPerLease, time.Millisecond))
			} else {
				ticker.Stop()
			}
			continue
		case <-ticker.C:
		}
		// New bytes may be as old as the last look. So those that waited
		// in the pipe while this process was stopped do not revive it.
		if now := link.Received(); now != received {
			renewed, received = looked, now
		}
		if looked = time.Now(); looked.Sub(renewed) >= lease-lease/looksPerLease {
			return fmt.Errorf("the agent has heard nothing from the coordinator for %v, and has stopped its tasks", lease)
		}
	}
}
