package replica

import (
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"gomr/dfs/pagecache"
)

const (
	// sector is what the offset and the length of a direct read must be multiples of.
	sector     = 4 << 10
	directSize = 256<<10 + sector
)

// So large a buffer starts on a page, as a direct read needs.
var directBuffers = sync.Pool{New: func() any { return new([directSize]byte) }}

func (f *systemFile) Bypass() {
	f.bypassing = true
	if f.direct = f.setFlags(directFlag) == nil; !f.direct {
		pagecache.Drop(f.File, 0, 0)
	}
}

func (f *systemFile) setFlags(flags int) error {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, flags)
	return err
}

// ReadAt leaves it to an ordinary read to say what is wrong, as a direct one may fail on a sound disk.
func (f *systemFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.direct {
		if f.readDirect(p, offset) {
			return len(p), nil
		}
		if err := f.setFlags(0); err != nil {
			return 0, err
		}
		f.direct = false
		pagecache.Drop(f.File, 0, 0)
	}
	return f.File.ReadAt(p, offset)
}

func (f *systemFile) readDirect(p []byte, offset int64) bool {
	buffer := directBuffers.Get().(*[directSize]byte)
	defer directBuffers.Put(buffer)
	for len(p) > 0 {
		skip := int(offset % sector)
		size := min((skip+len(p)+sector-1)/sector*sector, directSize)
		n, err := syscall.Pread(int(f.Fd()), buffer[:size], offset-int64(skip))
		if err != nil || n <= skip {
			return false
		}
		n = copy(p, buffer[skip:n])
		p, offset = p[n:], offset+int64(n)
	}
	return true
}

func (f *systemFile) Close() error {
	if f.bypassing && !f.direct {
		pagecache.Drop(f.File, 0, 0)
	}
	return f.File.Close()
}
