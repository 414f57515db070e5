package keys

import (
	"encoding/binary"
	"math/bits"

	"gomr/streaming/frame"
)

// window is how many bytes of a line are searched at once, so that no branch
// depends on the length of a word.
const window = 16

// firstFieldsByWords sets each key in out to the start of its value in lines, up
// to the separator. It returns how many it has done when it runs out of lines,
// or a window would pass the end of data.
func firstFieldsByWords(out, lines []frame.Pair, data []byte, separator byte) int {
	const eachByte = 0x0101010101010101
	separators := eachByte * uint64(separator)
	before := func(eight []byte) int { // 8 if they have no separator
		word := binary.LittleEndian.Uint64(eight) ^ separators
		return bits.TrailingZeros64((word-eachByte)&^word&(eachByte*0x80)) >> 3
	}
	for i, line := range lines {
		at, end := int(line.ValueStart), int(line.ValueEnd)
		for passed := window; passed == window && at < end; at += passed {
			if at+window > len(data) {
				return i
			}
			w := (*[window]byte)(data[at : at+window])
			low, high := before(w[:8]), before(w[8:])
			passed = low + high&-(low>>3)
		}
		out[i] = keyAt(int(line.ValueStart), min(at, end))
	}
	return len(lines)
}
