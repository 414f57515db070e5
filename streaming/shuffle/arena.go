package shuffle

import (
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	minArena = 1 << 20
	// A larger arena falls out of the processor's cache and costs more page
	// faults than its fewer runs save in the merge.
	maxArena = 64 << 20
	// So much of each end of an arena is left in small pages, so that a small
	// job never pays for clearing a huge one.
	smallPages = 1 << 20
)

// Arenas lie outside Go's heap, where they neither raise the collector's goal
// nor occupy memory before they are touched. They are kept for the next task,
// as a fresh page costs more than sorting what it holds.
var idleArenas struct {
	sync.Mutex
	list [][]byte
}

// takeArena returns a buffer of about limit bytes, whose contents are arbitrary.
func takeArena(limit int64) ([]byte, error) {
	size := int(min(max(limit, minArena), maxArena)) &^ (minArena - 1)

	idleArenas.Lock()
	defer idleArenas.Unlock()
	if last := len(idleArenas.list) - 1; last >= 0 {
		arena := idleArenas.list[last]
		idleArenas.list = slices.Delete(idleArenas.list, last, last+1)
		if len(arena) == size {
			return arena, nil
		}
		if err := unix.Munmap(arena); err != nil {
			return nil, fmt.Errorf("freeing a sort buffer: %w", err)
		}
	}
	arena, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("allocating a sort buffer of %d MiB: %w", size>>20, err)
	}
	if size > 2*smallPages {
		preferHugePages(arena[smallPages : size-smallPages])
	}
	return arena, nil
}

func releaseArena(arena []byte) {
	idleArenas.Lock()
	defer idleArenas.Unlock()
	idleArenas.list = append(idleArenas.list, arena)
}
