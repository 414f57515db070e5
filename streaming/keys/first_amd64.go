package keys

import "gomr/streaming/frame"

// firstFields is firstFieldsByWords in SSE2, which every amd64 processor has.
//
//go:noescape
func firstFields(out, lines []frame.Pair, data []byte, separator byte) int
