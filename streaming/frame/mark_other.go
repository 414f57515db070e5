//go:build !amd64

package frame

// shortLine is the mean length below which a call to bytes.IndexByte for each
// line costs more than marking every byte. See BenchmarkDecodeLines.
const shortLine = 24

func markBlocks(out []marks, data []byte, separator byte) { markByWords(out, data, separator) }
