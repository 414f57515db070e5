//go:build amd64 || arm64

package shuffle

import "unsafe"

// prefetch starts to load the cache lines that hold size bytes from address,
// and at least one. It never faults.
//
//go:noescape
func prefetch(address unsafe.Pointer, size int)
