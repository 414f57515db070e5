package namespace

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"gomr/dfs/namespace/table"
)

// trashLayout names the folders in the trash. They sort by time, and need no quoting.
const trashLayout = "2006-01-02T15.04.05.000000Z"

// tree is the namespace within one transaction.
type tree struct {
	*table.Tx
	server *Server
	now    time.Time
}

// slot is a name in a folder, and what has it.
type slot struct {
	route  route
	folder inode
	node
	exists bool
}

func (s slot) key(kind byte) []byte {
	if len(s.route) == 0 {
		return aboveRoot.key(kind, "")
	}
	return s.folder.key(kind, s.route.name())
}

func (t tree) look(folder inode, r route) slot {
	s := slot{route: r, folder: folder}
	if value := t.Shared.Get(s.key(keyEntry)); value != nil {
		s.node, s.exists = parseNode(value), true
	}
	return s
}

// descend follows r as far as it exists: it returns r's own slot, or else that of its first missing parent.
func (t tree) descend(r route) (slot, error) {
	s := t.look(aboveRoot, nil)
	for s.exists && len(s.route) < len(r) {
		if !s.isDir() {
			return s, at(r.String(), syscall.ENOTDIR)
		}
		s = t.look(s.inode, r[:len(s.route)+1])
	}
	return s, nil
}

// find returns the slot of something that exists.
func (t tree) find(path string) (slot, error) {
	r, err := parsePath(path)
	if err != nil {
		return slot{}, err
	}
	s, err := t.descend(r)
	if err == nil && !s.exists {
		err = at(path, syscall.ENOENT)
	}
	return s, err
}

// vacant returns an error if something has the slot's name, or is being written under it.
func (t tree) vacant(s slot) error {
	switch {
	case s.exists:
		return at(s.route.String(), syscall.EEXIST)
	case t.Local.Get(s.key(keyReserved)) != nil:
		return at(s.route.String(), because(syscall.EEXIST,
			"file exists, and is still being written; if its writer has died, the name frees itself after the lease, of %v", t.server.settings().Lease))
	}
	return nil
}

// makeParents returns r's slot, after making what is missing above it.
func (t tree) makeParents(r route) (slot, error) {
	s, err := t.descend(r)
	if err != nil || len(s.route) == len(r) {
		return s, err
	}
	if t.vacant(s) != nil {
		return s, at(r.String(), syscall.ENOTDIR)
	}
	t.touch(s.route.parent())
	for len(s.route) < len(r) {
		if strings.HasPrefix(s.route.name(), StagingPrefix) && !trashRoute().holds(r) {
			return s, at(r.String(), because(syscall.ENOENT, "its staging folder %s has been removed, or was never made", s.route.name()))
		}
		folder := t.newFolder()
		t.Shared.Put(s.key(keyEntry), folder.encode())
		s = slot{route: r[:len(s.route)+1], folder: folder.inode}
	}
	return s, nil
}

func (t tree) counts() counts { return parseCounts(t.Shared.Get([]byte{keyCounts})) }

func (t tree) setCounts(c counts) { t.Shared.Put([]byte{keyCounts}, c.encode()) }

func (t tree) newFolder() node {
	c := t.counts()
	c.lastInode++
	t.setCounts(c)
	return node{inode: c.lastInode, modified: t.now.UnixNano()}
}

// newFile gives each file a time of its own, by which a job can tell that a path has another file.
func (t tree) newFile(size int64, replication int) node {
	c := t.counts()
	c = counts{c.lastInode + 1, c.files + 1, c.bytes + size, max(c.lastCommit+1, t.now.UnixNano())}
	t.setCounts(c)
	return node{c.lastInode, c.lastCommit, size, replication}
}

func (t tree) put(s slot, n node) {
	if isKept(s.route) && n.isDir() {
		n.modified = t.now.UnixNano()
	}
	t.Shared.Put(s.key(keyEntry), n.encode())
	t.touch(s.route.parent())
}

func (t tree) unlink(s slot) {
	t.Shared.Delete(s.key(keyEntry))
	t.touch(s.route.parent())
}

func isKept(r route) bool { return len(r) == 2 && r[0] == KeptDir[1:] }

func trashRoute() route { return route{TrashDir[1:]} }

// touch dates a folder, and any entry of KeptDir that it is in.
func (t tree) touch(folder route) {
	for s := t.look(aboveRoot, nil); ; s = t.look(s.inode, folder[:len(s.route)+1]) {
		last := len(s.route) == len(folder)
		if last || isKept(s.route) {
			s.modified = t.now.UnixNano()
			t.Shared.Put(s.key(keyEntry), s.encode())
		}
		if last {
			return
		}
	}
}

func (t tree) mkdir(path string) (none, error) {
	r, err := parsePath(path)
	if err != nil {
		return none{}, err
	}
	s, err := t.makeParents(r)
	if err != nil || s.exists && s.isDir() {
		return none{}, err
	}
	if t.vacant(s) != nil {
		return none{}, at(path, syscall.ENOTDIR)
	}
	t.put(s, t.newFolder())
	return none{}, nil
}

func (t tree) rename(paths pathPair) (none, error) {
	from, err := t.find(paths.From)
	if err != nil {
		return none{}, err
	}
	r, err := parsePath(paths.To)
	if err != nil {
		return none{}, err
	}
	to, err := t.descend(r)
	switch {
	case err != nil:
	case from.route.holds(r) && len(r) > len(from.route):
		err = at(paths.From, because(syscall.EINVAL, "a folder cannot be moved into itself"))
	case len(to.route) < len(r):
		err = at(paths.To, syscall.ENOENT)
	default:
		err = t.vacant(to)
	}
	if err == nil {
		t.unlink(from)
		t.put(to, from.node)
	}
	return none{}, err
}

func (t tree) replace(paths pathPair) (none, error) {
	from, err := t.find(paths.From)
	if err != nil {
		return none{}, err
	}
	if from.isDir() {
		return none{}, at(paths.From, syscall.EISDIR)
	}
	switch to, err := t.find(paths.To); {
	case err != nil: // rename says what is wrong, if anything is
	case to.isDir():
		return none{}, at(paths.To, syscall.EISDIR)
	case to.inode == from.inode:
		return none{}, nil
	default:
		t.unlink(to)
		t.discard(to.node)
	}
	return t.rename(paths)
}

func (t tree) exchange(paths pathPair) (none, error) {
	a, err := t.find(paths.From)
	if err != nil {
		return none{}, err
	}
	b, err := t.find(paths.To)
	if err != nil || a.inode == b.inode {
		return none{}, err
	}
	if a.route.holds(b.route) || b.route.holds(a.route) {
		return none{}, at(paths.From, because(syscall.EINVAL, "a folder cannot be exchanged with something inside it"))
	}
	t.put(a, b.node)
	t.put(b, a.node)
	return none{}, nil
}

// findRemovable is as find, but refuses the root.
func (t tree) findRemovable(path string) (slot, error) {
	s, err := t.find(path)
	if err == nil && len(s.route) == 0 {
		err = at(path, because(syscall.EINVAL, "the root cannot be removed; name what is in it"))
	}
	return s, err
}

func (t tree) remove(path string) (none, error) {
	s, err := t.findRemovable(path)
	if errors.Is(err, syscall.ENOENT) {
		return none{}, nil
	}
	if err == nil {
		t.unlink(s)
		t.discard(s.node)
	}
	return none{}, err
}

// discard leaves to the reaper what has lost its name.
func (t tree) discard(n node) {
	if !n.isDir() {
		c := t.counts()
		c.files, c.bytes = c.files-1, c.bytes-n.size
		t.setCounts(c)
	}
	t.Shared.Put(n.inode.key(keyGarbage, ""), nil)
}

func (t tree) trash(path string) (Trashed, error) {
	from, err := t.findRemovable(path)
	if err != nil {
		return Trashed{}, err
	}
	if trashRoute().holds(from.route) {
		return Trashed{}, at(path, because(syscall.EINVAL, "it is in the trash already, and can only be removed for good"))
	}
	when := t.now.UTC().Truncate(time.Microsecond)
	for ; ; when = when.Add(time.Microsecond) {
		if s, err := t.descend(append(trashRoute(), when.Format(trashLayout))); err != nil || !s.exists {
			break
		}
	}
	r := slices.Concat(trashRoute(), route{when.Format(trashLayout)}, from.route)
	if len(r.String()) > MaxPath {
		return Trashed{}, at(path, because(syscall.ENAMETOOLONG, "its path in the trash would pass the limit of %d bytes; remove it for good, or move it first", MaxPath))
	}
	to, err := t.makeParents(r)
	if err != nil {
		return Trashed{}, at(TrashDir, because(syscall.ENOTDIR, "a file has the name of the trash; move it away"))
	}
	t.unlink(from)
	t.put(to, from.node)
	return Trashed{r.String(), when.Add(t.server.settings().TrashExpiry)}, nil
}
