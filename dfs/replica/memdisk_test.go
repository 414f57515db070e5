package replica

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// memDisk is a disk that knows what has been synced.
type memDisk struct {
	mu   sync.Mutex
	root *node
	// capacity is that of each top folder, which is a file system of its own.
	capacity map[string]int64
	// before may fail an operation, or hold it up. It is called without the mutex.
	before func(op, path string) error
}

type node struct {
	names, durableNames map[string]*node // nil for a file
	data, durableData   []byte
	locked              bool
}

func newDir() *node { return &node{names: map[string]*node{}, durableNames: map[string]*node{}} }

func newMemDisk() *memDisk { return &memDisk{root: newDir()} }

// ending is a way for a store to stop.
type ending int

const (
	powerCut      ending = iota // only what was synced is left
	namesFirst                  // the same, but the names had all reached the disk
	processKilled               // nothing is lost, nor has anything more become durable
)

// after returns the disk as it would be found after an ending now.
func (d *memDisk) after(e ending) *memDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	clones := map[*node]*node{}
	var clone func(*node) *node
	cloneAll := func(names map[string]*node) map[string]*node {
		names = maps.Clone(names)
		for name, n := range names {
			names[name] = clone(n)
		}
		return names
	}
	clone = func(n *node) *node {
		if clones[n] == nil {
			names, durableNames, data := n.names, n.durableNames, n.durableData
			switch e {
			case powerCut:
				names = durableNames
			case namesFirst:
				durableNames = names
			case processKilled:
				data = n.data
			}
			clones[n] = &node{names: cloneAll(names), durableNames: cloneAll(durableNames), data: slices.Clone(data), durableData: n.durableData}
		}
		return clones[n]
	}
	return &memDisk{root: clone(d.root), capacity: d.capacity}
}

func (d *memDisk) find(name string) *node {
	n := d.root
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' }) {
		if n = n.names[part]; n == nil {
			return nil
		}
	}
	return n
}

// files lists the paths of all files.
func (d *memDisk) files() (paths []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.root.walk("/", func(name string, _ *node) { paths = append(paths, name) })
	slices.Sort(paths)
	return paths
}

func (n *node) walk(name string, each func(string, *node)) {
	if n.names == nil {
		each(name, n)
	}
	for child, c := range n.names {
		c.walk(path.Join(name, child), each)
	}
}

func (d *memDisk) setBefore(before func(op, path string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.before = before
}

func (d *memDisk) do(op, name string, act func() error) (err error) {
	d.mu.Lock()
	before := d.before
	d.mu.Unlock()
	if before != nil {
		err = before(op, name)
	}
	if err == nil {
		d.mu.Lock()
		err = act()
		d.mu.Unlock()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// on acts on a node that must be there.
func (d *memDisk) on(op, name string, act func(*node)) error {
	return d.do(op, name, func() error {
		n := d.find(name)
		if n == nil {
			return syscall.ENOENT
		}
		act(n)
		return nil
	})
}

// in acts on the names of a path's folder.
func (d *memDisk) in(op, name string, act func(names map[string]*node, base string) error) error {
	return d.do(op, name, func() error {
		parent := d.find(path.Dir(name))
		if parent == nil {
			return syscall.ENOENT
		}
		return act(parent.names, path.Base(name))
	})
}

func (d *memDisk) Mkdir(name string) error {
	return d.in("mkdir", name, func(names map[string]*node, base string) error {
		if names[base] != nil {
			return syscall.EEXIST
		}
		names[base] = newDir()
		return nil
	})
}

func (d *memDisk) MakePrivate(dir string) error { return d.on("chmod", dir, func(*node) {}) }

type memLock struct {
	disk *memDisk
	node *node
}

func (l memLock) Close() error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	l.node.locked = false
	return nil
}

func (d *memDisk) Lock(name string) (lock io.Closer, err error) {
	err = d.in("lock", name, func(names map[string]*node, base string) error {
		if names[base] == nil {
			names[base] = &node{}
		}
		if names[base].locked {
			return errLocked
		}
		names[base].locked, lock = true, memLock{d, names[base]}
		return nil
	})
	return lock, err
}

func (d *memDisk) Names(dir string) (names []string, err error) {
	err = d.on("list", dir, func(n *node) { names = slices.Collect(maps.Keys(n.names)) })
	return names, err
}

func (d *memDisk) Create(name string) (f newFile, err error) {
	err = d.in("create", name, func(names map[string]*node, base string) error {
		if names[base] == nil {
			names[base] = &node{}
		}
		names[base].data, f = nil, &memFile{disk: d, name: name, node: names[base]}
		return nil
	})
	return f, err
}

func (d *memDisk) Open(name string) (f oldFile, err error) {
	err = d.on("open", name, func(n *node) { f = &memFile{disk: d, name: name, node: n} })
	return f, err
}

func (d *memDisk) Rename(from, to string) error {
	return d.in("rename", from, func(names map[string]*node, base string) error {
		if names[base] == nil {
			return syscall.ENOENT
		}
		d.find(path.Dir(to)).names[path.Base(to)] = names[base]
		delete(names, base)
		return nil
	})
}

func (d *memDisk) Remove(name string) error {
	return d.in("remove", name, func(names map[string]*node, base string) error {
		if names[base] == nil {
			return syscall.ENOENT
		}
		delete(names, base)
		return nil
	})
}

func (d *memDisk) SyncDir(dir string) error {
	return d.on("syncdir", dir, func(n *node) { n.durableNames = maps.Clone(n.names) })
}

func (d *memDisk) Space(dir string) (s space, err error) {
	err = d.on("statfs", dir, func(*node) {
		top := strings.Split(dir, "/")[1]
		if s.device, s.capacity = uint64(top[0]), d.capacity[top]; s.capacity == 0 {
			s.capacity, s.free = 1<<40, 1<<40
			return
		}
		s.free = s.capacity
		d.root.names[top].walk("", func(_ string, n *node) { s.free -= int64(len(n.data)) })
	})
	return s, err
}

type memFile struct {
	fs.FileInfo
	disk *memDisk
	name string
	node *node
	size int64
}

func (f *memFile) do(op string, act func()) error {
	return f.disk.do(op, f.name, func() error {
		act()
		return nil
	})
}

func (f *memFile) Write(p []byte) (n int, err error) {
	err = f.do("write", func() { f.node.data, n = append(f.node.data, p...), len(p) })
	return n, err
}

func (f *memFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if failed := f.do("read", func() { n, err = bytes.NewReader(f.node.data).ReadAt(p, offset) }); failed != nil {
		return 0, failed
	}
	return n, err
}

func (f *memFile) Stat() (fs.FileInfo, error) {
	return f, f.do("stat", func() { f.size = int64(len(f.node.data)) })
}

func (f *memFile) Sync() error {
	return f.do("sync", func() { f.node.durableData = slices.Clone(f.node.data) })
}

func (f *memFile) Close() error { return f.do("close", func() {}) }
func (f *memFile) Name() string { return f.name }
func (f *memFile) Size() int64  { return f.size }
func (f *memFile) Bypass()      {}
