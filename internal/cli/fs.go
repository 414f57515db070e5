package cli

import (
	"context"
	"io"
)

const fsUsage = "Usage: gomr fs ls|cat|put|get|cp|mv|rm|mkdir|stat|du|df|locate|setrep|lock|fsck\n"

// runFS runs `gomr fs`, and returns its exit status.
func runFS(_ context.Context, _ []string, _, stderr io.Writer) int {
	say(stderr, fsUsage)
	return exitUsage
}
