package frame

// shortLine is the mean length below which a call to bytes.IndexByte for each
// line costs more than marking every byte. See BenchmarkDecodeLines.
const shortLine = 256

// markBlocks is markByWords in SSE2, which every amd64 processor has.
//
//go:noescape
func markBlocks(out []marks, data []byte, separator byte)
