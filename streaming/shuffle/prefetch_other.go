//go:build !amd64 && !arm64

package shuffle

import "unsafe"

func prefetch(unsafe.Pointer, int) {}
