package rpc

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A server that is called directly, and each end of a pipe, sends a frame at every
// pulse, however long it has nothing to say. Silence is counted in ticks, so that
// the listener's own suspension is none.
const (
	pulse        = time.Second
	silenceLimit = 5 * time.Second
	silenceTick  = pulse / 2
	notWaiting   = -1
)

// silence measures a wait for bytes.
type silence struct {
	quiet atomic.Int32 // the ticks for which it has lasted, or notWaiting
}

// read reads from r, and counts as waiting meanwhile.
func (s *silence) read(r io.Reader, p []byte) (int, error) {
	s.quiet.Store(0)
	defer s.quiet.Store(notWaiting)
	return r.Read(p[:min(len(p), tlsRecord)]) // net/http fills p, and a slow peer would seem silent meanwhile
}

// watch calls silent if a wait lasts for limit before ctx ends.
func (s *silence) watch(ctx context.Context, limit time.Duration, silent func()) {
	ticker := time.NewTicker(silenceTick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		ticks := s.quiet.Load()
		if ticks != notWaiting && s.quiet.CompareAndSwap(ticks, ticks+1) && time.Duration(ticks+1)*silenceTick >= limit {
			silent()
			return
		}
	}
}

type watchedReader struct {
	silence
	r io.Reader
}

func (w *watchedReader) Read(p []byte) (int, error) { return w.read(w.r, p) }

// frameWriter orders frames and the pulses between them.
type frameWriter struct {
	mu    sync.Mutex
	out   io.Writer // nil after the last frame, or one that may be cut
	flush func() error
	under net.Conn // what out leads to, if that is known
}

// send writes whole frames at once.
func (w *frameWriter) send(frames []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sendLocked(frames)
}

func (w *frameWriter) sendLocked(frames []byte) error {
	if w.out == nil {
		return net.ErrClosed
	}
	err := gather(w.under, len(frames), func() error {
		if _, err := w.out.Write(frames); err != nil {
			return err
		}
		return w.flush()
	})
	if err != nil {
		w.out = nil
	}
	return err
}

func (w *frameWriter) sendPulses(ctx context.Context) {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if w.mu.TryLock() { // else a frame is on its way
			_ = w.sendLocked([]byte{byte(pulseFrame), 0, 0, 0, 0})
			w.mu.Unlock()
		}
	}
}
