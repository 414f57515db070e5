package namespace

import (
	"cmp"
	"context"
	"errors"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"

	"gomr/dfs/chunk"
	"gomr/dfs/repair"
	"gomr/dfs/replica"
)

const (
	// batchSize is about the most records that work on a tree takes in one transaction.
	batchSize = 1000
	// verifiesAtOnce bounds the replicas that one check has read together.
	verifiesAtOnce = 16
)

// visit is a file or folder that a walk has met.
type visit struct {
	// It is called name in folder, whose path is dir.
	dir, name string
	folder    inode
	node
	chunks []repair.Chunk
}

func (v visit) path() string { return path.Join(v.dir, v.name) }

func (t tree) chunks(file inode) (chunks []repair.Chunk) {
	for _, value := range t.Shared.Scan(file.key(keyChunk, ""), nil) {
		chunks = append(chunks, parseChunk(value))
	}
	return chunks
}

// walker goes through a tree depth first, in order of name, a batch to a view.
type walker struct {
	withChunks bool
	open       []openFolder
	batch      []visit
	weight     int
}

type openFolder struct {
	inode      inode
	path, last string
}

func (w *walker) meet(t tree, v visit) {
	if v.isDir() {
		w.open = append(w.open, openFolder{inode: v.inode, path: v.path()})
	} else if w.withChunks {
		v.chunks = t.chunks(v.inode)
	}
	w.batch, w.weight = append(w.batch, v), w.weight+1+len(v.chunks)
}

func (w *walker) fill(t tree) error {
	for len(w.open) > 0 && w.weight < batchSize {
		top := len(w.open) - 1
		folder, finished := w.open[top], true
		for name, value := range t.Shared.Scan(folder.inode.key(keyEntry, ""), after(folder.last)) {
			v := visit{dir: folder.path, name: string(name), folder: folder.inode, node: parseNode(value)}
			w.open[top].last = v.name
			if w.meet(t, v); v.isDir() || w.weight >= batchSize {
				finished = false
				break
			}
		}
		if finished {
			w.open = w.open[:top]
		}
	}
	return nil
}

// walk gives each all that is at or under top, in batches, outside any transaction.
func (s *Server) walk(ctx context.Context, top string, withChunks bool, each func([]visit) error) error {
	w := walker{withChunks: withChunks}
	err := s.view(func(t tree) error {
		found, err := t.find(top)
		if err != nil {
			return err
		}
		w.meet(t, visit{dir: path.Dir(found.route.String()), name: found.route.name(), folder: found.folder, node: found.node})
		return w.fill(t)
	})
	for err == nil && len(w.batch) > 0 {
		if err := cmp.Or(ctx.Err(), each(w.batch)); err != nil {
			return err
		}
		w.batch, w.weight = w.batch[:0], 0
		err = s.view(w.fill)
	}
	return err
}

func (u *Usage) add(batch []visit) {
	for _, v := range batch {
		if v.isDir() {
			u.Folders++
		} else {
			u.Files, u.Bytes, u.Stored = u.Files+1, u.Bytes+v.size, u.Stored+v.size*int64(v.replication)
		}
	}
}

func (s *Server) usage(ctx context.Context, top string) (usage Usage, err error) {
	err = s.walk(ctx, top, false, func(batch []visit) error {
		usage.add(batch)
		return nil
	})
	return usage, err
}

func (s *Server) checkHosts(replication int) error {
	hosts := map[string]bool{}
	for _, member := range s.warden.Stores() {
		hosts[member.Host] = true
	}
	if replication > len(hosts) {
		return because(ErrTooFewHosts, "%d copies need as many hosts, and the cluster has %d", replication, len(hosts))
	}
	return checkReplication(replication)
}

func (s *Server) setReplication(ctx context.Context, m mutation[replicationRequest]) (int64, error) {
	var usage Usage
	err := cmp.Or(s.frozen(), s.checkHosts(m.Request.Replication))
	if err == nil {
		err = s.walk(ctx, m.Request.Path, true, func(batch []visit) error {
			usage.add(batch)
			return s.update(func(t tree) error {
				if t.ended(m.Ticket) {
					return errForsaken
				}
				for _, v := range batch {
					t.setReplication(v, m.Request.Replication)
				}
				return nil
			})
		})
	}
	if s.life.Err() != nil { // the next server carries on
		return 0, errClosing()
	}
	return once(ctx, s, m, func(tree, replicationRequest) (int64, error) { return usage.Files, err })
}

// setReplication passes over a file that has moved since it was met.
func (t tree) setReplication(v visit, replication int) {
	file := t.look(v.folder, route{v.name})
	if v.isDir() || file.inode != v.inode || file.replication == replication {
		return
	}
	file.replication = replication
	t.Shared.Put(file.key(keyEntry), file.encode())
	for i := range v.chunks {
		v.chunks[i].Replication = replication
	}
	t.putChunks(v.inode, v.chunks)
	t.Then(func() { t.server.warden.Want(v.chunks...) })
}

func (s *Server) check(ctx context.Context, request checkRequest, send func(checkEvent) error) (checkEvent, error) {
	if err := s.warden.Ready(ctx); err != nil {
		return checkEvent{}, err
	}
	var checked Checked
	err := s.walk(ctx, request.Path, true, func(batch []visit) error {
		checked.add(batch)
		good := func(c repair.Chunk) int { return s.warden.Health(c.ID).Good }
		if request.Verify {
			intact := s.verify(ctx, batch, &checked)
			good = func(c repair.Chunk) int { return intact[c.ID] }
		}
		for _, v := range batch {
			checked.Chunks += int64(len(v.chunks))
			damage := s.assess(v, good)
			switch {
			case damage.Missing > 0:
				checked.MissingFiles++
			case damage.Short > 0:
				checked.ShortFiles++
			default:
				continue
			}
			if damage.Path = v.path(); ctx.Err() != nil {
				return ctx.Err()
			}
			if err := send(checkEvent{Damage: &damage}); err != nil {
				return err
			}
		}
		return nil
	})
	return checkEvent{Checked: &checked}, err
}

func (s *Server) assess(v visit, good func(repair.Chunk) int) Damage {
	damage := Damage{Size: v.size, Replication: v.replication, Chunks: len(v.chunks), Fewest: v.replication}
	for _, c := range v.chunks {
		copies := good(c)
		switch {
		case copies >= v.replication:
			continue
		case s.warden.Health(c.ID).Replication == 0: // the file has been removed since it was met
			return Damage{}
		case copies == 0:
			damage.Missing++
		default:
			damage.Short++
		}
		damage.Fewest = min(damage.Fewest, copies)
	}
	return damage
}

// verify has a batch's replicas read, and counts each chunk's intact ones. The stores tell the warden of the others.
func (s *Server) verify(ctx context.Context, batch []visit, checked *Checked) map[chunk.ID]int {
	intact := map[chunk.ID]int{}
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(verifiesAtOnce)
	for _, v := range batch {
		for _, c := range v.chunks {
			for _, place := range s.warden.Locate(c.ID) {
				store := s.clientOf(place.Store)
				if store == nil { // it is just joining
					continue
				}
				reads.Go(func() error {
					err := store.Verify(ctx, c.ID)
					mu.Lock()
					defer mu.Unlock()
					if err == nil {
						checked.Verified++
						intact[c.ID]++
					} else if errors.Is(err, replica.ErrRotten) || errors.Is(err, replica.ErrMissing) {
						checked.Verified++
						checked.Rotten++
					}
					return nil
				})
			}
		}
	}
	_ = reads.Wait()
	return intact
}
