package replica

import (
	"context"
	"reflect"
	"time"
)

const (
	// infoPause is the time between looks at whether a store's Info has changed.
	infoPause = time.Second
	// batchSize is the most replicas that one event tells of.
	batchSize = 8192
)

// listener is a stream of news. It is told of a replica's state as it is when
// the news leaves, so it holds no more than a note for each, and none is stale.
type listener struct {
	untold map[key]bool // whether to tell of it even if it is sound; under the store's mutex
	wake   chan struct{}
}

// tell needs the store's mutex.
func (s *Store) tell(k key, evenIfSound bool) {
	if k.snapshot {
		return
	}
	for l := range s.listeners {
		l.untold[k] = l.untold[k] || evenIfSound
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

func (s *Store) news(ctx context.Context, send func(News) error) error {
	l := &listener{untold: map[key]bool{}, wake: make(chan struct{}, 1)}
	s.mu.Lock()
	s.listeners[l] = struct{}{}
	for k, r := range s.records {
		if r.rotten && !k.snapshot {
			l.untold[k] = false
		}
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, l)
	}()

	ticker := time.NewTicker(infoPause)
	defer ticker.Stop()
	var last Info
	for {
		news, more := s.gather(l)
		if news.Info = s.Info(); !reflect.DeepEqual(news, News{Info: last}) {
			if err := send(news); err != nil {
				return err
			}
		}
		if last = news.Info; more {
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
			return errClosed
		case <-l.wake:
		case <-ticker.C:
		}
	}
}

func (s *Store) gather(l *listener) (news News, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := 0
	for k, evenIfSound := range l.untold {
		if taken++; taken > batchSize {
			return news, true
		}
		delete(l.untold, k)
		switch r, ok := s.records[k]; {
		case !ok:
			news.Missing = append(news.Missing, k.id)
		case r.rotten:
			news.Rotten = append(news.Rotten, k.id)
		case evenIfSound:
			news.Found = append(news.Found, Entry{ID: k.id, Size: r.size})
		}
	}
	return news, false
}
