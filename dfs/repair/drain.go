package repair

import (
	"context"
	"fmt"

	"gomr/dfs/repair/plan"
)

// drain is a call of Drain that awaits its end.
type drain struct {
	left     int64
	progress chan int64 // has the latest, if it has not been read
	ended    chan error
}

func (d *drain) report(left int64) {
	if left != d.left {
		d.left = left
		select {
		case <-d.progress:
		default:
		}
		d.progress <- left
	}
}

// Drain returns once every chunk of a host has enough copies elsewhere. progress,
// unless nil, is told how many chunks are left. The host takes no more until Undrain
// or Forget. If the others are too few ([*DrainTooFewError]) or too small, Drain
// fails at once. Whenever it fails, the host is in use as before.
func (w *Warden) Drain(ctx context.Context, host string, progress func(left int64)) error {
	return w.drain(ctx, plan.Drain{Host: host}, progress)
}

// DrainToFewer is as Drain, but where the other hosts are fewer than a chunk's replication, a copy on each is enough.
func (w *Warden) DrainToFewer(ctx context.Context, host string, progress func(left int64)) error {
	return w.drain(ctx, plan.Drain{Host: host, ToFewer: true}, progress)
}

func (w *Warden) drain(ctx context.Context, ask plan.Drain, progress func(left int64)) error {
	if progress == nil {
		progress = func(int64) {}
	}
	if err := w.Ready(ctx); err != nil {
		return err
	}
	d := &drain{progress: make(chan int64, 1), ended: make(chan error, 1)}
	w.mu.Lock()
	if w.drains[ask.Host] != nil {
		w.mu.Unlock()
		return fmt.Errorf("%s is being drained already", ask.Host)
	}
	w.drains[ask.Host] = d
	w.step(ask)
	w.mu.Unlock()
	for {
		select {
		case left := <-d.progress:
			progress(left)
		case err := <-d.ended:
			if err == nil {
				progress(0)
			}
			return err
		case <-w.life.Done():
			return errClosed
		case <-ctx.Done():
			w.Undrain(ask.Host)
			return ctx.Err()
		}
	}
}

// Undrain puts a host back in use.
func (w *Warden) Undrain(host string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endDrain(host, fmt.Errorf("the drain of %s was called off", host))
	w.step(plan.Undrain{Host: host})
}

// endDrain answers a host's Drain, if one is waiting. mu is held.
func (w *Warden) endDrain(host string, err error) {
	if d := w.drains[host]; d != nil {
		d.ended <- err
		delete(w.drains, host)
	}
}
