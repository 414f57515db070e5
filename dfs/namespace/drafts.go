package namespace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"path"
	"slices"
	"syscall"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/repair"
	"gomr/dfs/replica"
)

func checkReplication(n int) error {
	if n < 1 || n > MaxReplication {
		return because(syscall.EINVAL, "the replication is %d, and must be from 1 to %d", n, MaxReplication)
	}
	return nil
}

func (s *Server) choose(ctx context.Context, request chunkRequest) ([]replica.Place, error) {
	if err := checkReplication(request.Copies); err != nil {
		return nil, err
	}
	where := request.Placement
	wish := repair.Request{
		Copies: request.Copies, Size: cmp.Or(where.Size, s.settings().ChunkSize),
		Near: where.Near, Exclude: where.Exclude, File: string(request.Lease.key(keyLease)),
	}
	places, err := s.warden.Choose(wish)
	if err != nil && s.warden.Ready(ctx) == nil {
		places, err = s.warden.Choose(wish)
	}
	if few, ok := errors.AsType[*repair.TooFewError](err); ok && few.Usable+few.Away >= few.Copies {
		err = because(ErrHostsAway, "%v", err)
	} else if ok {
		err = because(ErrTooFewHosts, "%v", err)
	}
	return places, err
}

func (s *Server) create(ctx context.Context, m mutation[createRequest]) (created, error) {
	config := s.settings()
	replication := cmp.Or(m.Request.Replication, config.Replication)
	places, noPlaces := s.choose(ctx, chunkRequest{m.Ticket, replication, m.Request.Placement})
	return once(ctx, s, m, func(t tree, request createRequest) (created, error) {
		r, err := parsePath(request.Path)
		if err != nil {
			return created{}, err
		}
		name, err := t.makeParents(r)
		if err != nil {
			return created{}, err
		}
		if err := cmp.Or(t.vacant(name), noPlaces); err != nil {
			return created{}, err
		}
		t.Local.Put(name.key(keyReserved), nil)
		period := t.startLease(m.Ticket, leaseRecord{Path: r.String(), Folder: name.folder, Replication: replication, Allotted: 1})
		return created{replication, config.ChunkSize, t.allot(m.Ticket, places), period}, nil
	})
}

// allot records a chunk's id before anyone knows it, so that none is ever written and forgotten.
func (t tree) allot(draft ticket, places []replica.Place) Allotment {
	id := rand.Text()
	t.Local.Put(append(draft.key(keyAllotted), id...), nil)
	return Allotment{chunk.ID(id), places}
}

func (t tree) draft(id ticket) (leaseRecord, error) {
	record, found := load[leaseRecord](t.Local, id.key(keyLease))
	if !found || record.isLock() {
		return record, ErrFenced
	}
	return record, nil
}

func (s *Server) addChunk(ctx context.Context, m mutation[chunkRequest]) (Allotment, error) {
	places, noPlaces := s.choose(ctx, m.Request)
	return once(ctx, s, m, func(t tree, request chunkRequest) (Allotment, error) {
		draft, err := t.draft(request.Lease)
		if err != nil {
			return Allotment{}, err
		}
		if _, err := t.destination(draft); err != nil || noPlaces != nil {
			return Allotment{}, cmp.Or(err, noPlaces)
		}
		if draft.Allotted++; draft.Allotted > MaxChunks {
			return Allotment{}, because(syscall.EINVAL, "a file may have %d chunks; split it, or raise the cluster's chunk_size", MaxChunks)
		}
		store(t.Local, request.Lease.key(keyLease), draft)
		return t.allot(request.Lease, places), nil
	})
}

// destination returns a draft's slot, if its path still leads to the folder in which it was started.
func (t tree) destination(draft leaseRecord) (slot, error) {
	r, err := parsePath(draft.Path)
	if err != nil {
		return slot{}, err
	}
	s, err := t.descend(r)
	if err != nil || len(s.route) < len(r) || s.folder != draft.Folder {
		return s, because(syscall.ENOENT, "its folder was moved or removed while it was being written")
	}
	return s, nil
}

func (t tree) commit(request commitRequest) (Entry, error) {
	draft, err := t.draft(request.Lease)
	if err != nil {
		return Entry{}, err
	}
	name, err := t.destination(draft)
	if err != nil {
		return Entry{}, err
	}
	var size int64
	chunks := make([]repair.Chunk, len(request.Chunks))
	for i, written := range request.Chunks {
		allotted := append(request.Lease.key(keyAllotted), written.ID...)
		if t.Local.Get(allotted) == nil || written.Size <= 0 || written.Size > maxChunkSize {
			return Entry{}, because(syscall.EINVAL, "chunk %d is not the file's own, is repeated, or has a wrong size", i+1)
		}
		t.Local.Delete(allotted)
		size += written.Size
		stores := slices.Compact(slices.Sorted(slices.Values(written.Stores)))
		chunks[i] = repair.Chunk{ID: written.ID, Size: written.Size, Replication: draft.Replication, Stores: stores}
	}
	if err := t.server.secure(chunks); err != nil {
		return Entry{}, err
	}
	t.endLease(request.Lease, t.now)
	file := t.newFile(size, draft.Replication)
	t.putChunks(file.inode, chunks)
	t.put(name, file)
	return file.entry(name.route.name()), nil
}

// secure checks that new chunks have enough copies that will last. The warden
// hears of them first, so that no drain can end between the check and the
// commit. If that then fails, the draft's end dooms them.
func (s *Server) secure(chunks []repair.Chunk) error {
	s.warden.Want(chunks...)
	for i, c := range chunks {
		kept := slices.DeleteFunc(slices.Clone(c.Stores), func(id replica.StoreID) bool { return !s.warden.Keeps(id) })
		if len(kept) < c.Replication {
			return because(ErrTooFewHosts, "chunk %d has %d of its %d copies on hosts that are still in the cluster; write the file again",
				i+1, len(kept), c.Replication)
		}
	}
	return nil
}

func (t tree) putChunks(file inode, chunks []repair.Chunk) {
	var end int64
	for _, c := range chunks {
		end += c.Size
		t.Shared.Put(chunkKey(file, end), encodeChunk(c))
	}
}

func (t tree) endDraft(id ticket, draft leaseRecord, until time.Time) {
	t.Local.Delete(draft.Folder.key(keyReserved, path.Base(draft.Path)))
	for _, allotted := range t.Local.Take(id.key(keyAllotted), math.MaxInt) {
		t.bury(chunk.ID(allotted.Rest), until)
	}
}
