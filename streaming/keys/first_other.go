//go:build !amd64

package keys

import "gomr/streaming/frame"

func firstFields(out, lines []frame.Pair, data []byte, separator byte) int {
	return firstFieldsByWords(out, lines, data, separator)
}
