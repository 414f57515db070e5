package frame

import "encoding/binary"

// blockSize is how many bytes the bits of one word stand for.
const blockSize = 64

// marks has bit i of ends set if a block's byte i is LF, and of cuts if it is the separator.
type marks struct {
	ends, cuts uint64
}

const eachByte = 0x0101010101010101

// markByWords fills in the marks of as many of data's first blocks as out has room for.
func markByWords(out []marks, data []byte, separator byte) {
	separators := eachByte * uint64(separator)
	for n := range out {
		block := (*[blockSize]byte)(data[n*blockSize:])
		var m marks
		for i := 0; i < blockSize; i += 8 {
			word := binary.LittleEndian.Uint64(block[i : i+8])
			m.ends = m.ends>>8 | markZeros(word^(eachByte*'\n'))
			m.cuts = m.cuts>>8 | markZeros(word^separators)
		}
		out[n] = m
	}
}

// markZeros sets bit 56+i of its result if byte i of word is zero.
func markZeros(word uint64) uint64 {
	const (
		low7   = eachByte * 0x7f
		gather = 0x0002040810204081 // multiplying by it lines up the top bit of each byte
	)
	zeros := ^((word&low7 + low7) | word | low7)
	return (zeros * gather) & (0xff << 56)
}
