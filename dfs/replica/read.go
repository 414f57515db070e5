package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"gomr/dfs/chunk"
)

// toEnd is the length of all that follows an offset.
const toEnd = -1

// Read is as [Client.Read].
func (s *Store) Read(_ context.Context, id chunk.ID, offset, length int64) (io.ReadCloser, error) {
	return s.read(key{id: id}, offset, length)
}

func (s *Store) read(k key, offset, length int64) (io.ReadCloser, error) {
	r, err := s.openFile(k)
	if err != nil {
		return nil, err
	}
	if length == toEnd {
		length = r.record.size - offset
	}
	if offset < 0 || length < 0 || length > r.record.size-offset {
		err = fmt.Errorf("%v has %d bytes, and so no %d at %d", k, r.record.size, length, offset)
	} else if r.data, err = r.chunk.Range(offset, length); err != nil {
		err = s.blame(k, r.record, err)
	}
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// reader tells the store of what it cannot read.
type reader struct {
	store  *Store
	key    key
	record record
	file   oldFile
	chunk  *chunk.Chunk
	data   io.Reader
}

func (s *Store) openFile(k key) (*reader, error) {
	defer s.claim(k)()
	for {
		found, ok := s.find(k)
		if !ok {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.tell(k, false) // someone believes that it is here
			return nil, &storeError{fmt.Sprintf("%v: %v", k, ErrMissing), ErrMissing}
		}
		r := &reader{store: s, key: k, record: found}
		var err error
		if r.file, err = found.shelf.volume.disk.Open(found.path(k)); errors.Is(err, fs.ErrNotExist) {
			s.mu.Lock()
			s.lose(k)
			s.mu.Unlock()
			continue
		}
		if err == nil {
			r.chunk, err = chunk.FromFile(k.id, r.file)
		}
		if err == nil && r.chunk.Size() != found.size {
			_ = r.Close()
			err = fmt.Errorf("%s holds %d bytes", found.path(k), r.chunk.Size())
		}
		if err != nil {
			return nil, s.blame(k, found, err)
		}
		return r, nil
	}
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.data.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.store.blame(r.key, r.record, err)
	}
	return n, err
}

func (r *reader) Close() error { return r.chunk.Close() }

// blame notes that a file could not be read, and returns what callers are to see of it.
func (s *Store) blame(k key, r record, cause error) error {
	if passing(cause) {
		return &storeError{message: cause.Error()}
	}
	s.mark(k, r, true)
	return &storeError{fmt.Sprintf("%v: %v (%v)", k, ErrRotten, cause), ErrRotten}
}

// mark notes the state of a file, unless another has taken its place.
func (s *Store) mark(k key, r record, rotten bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now, ok := s.records[k]; ok && now.serial == r.serial && (rotten || now.rotten) {
		now.rotten = rotten
		s.records[k] = now
		s.tell(k, !rotten)
	}
}

// verify reads a whole replica from the disk itself.
func (s *Store) verify(id chunk.ID) error {
	r, err := s.openFile(key{id: id})
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	r.file.Bypass()
	if err := r.chunk.Verify(); err != nil {
		return s.blame(r.key, r.record, err)
	}
	s.mark(r.key, r.record, false)
	return nil
}
