//go:build !linux

package pagecache

import "os"

func startWriteBack(*os.File, int64, int64) {}

// Drop frees the cached pages of a range that are on the disk already.
func Drop(*os.File, int64, int64) {}

// Evict waits until the disk has taken a whole file, and frees its cached pages.
func Evict(*os.File) {}
