package bunzip

const (
	maxSymbols    = 258
	maxCodeLength = 20
	// quickBits is the longest code word that one look-up decodes.
	quickBits = 10
	// lengthBits is how much of a quick entry holds the length.
	lengthBits = 4
)

// code is a canonical Huffman code: its words count upwards, in order of
// length and then of symbol.
type code struct {
	// quick maps the next bits to a symbol and its length, or to 0 for a longer word.
	quick [1 << quickBits]uint16
	// Padded to maxCodeLength bits, the words of length n run from end[n-1] up
	// to end[n], and stand for sorted[first[n]:].
	end    [maxCodeLength + 1]int
	first  [maxCodeLength + 1]int
	sorted [maxSymbols]uint16
}

// read takes the symbols' lengths, each stored as steps up or down from the one before.
func (c *code) read(in *bitReader, symbols int) error {
	var lengths [maxSymbols]uint8
	length := in.read(5)
	for symbol := range symbols {
		for {
			if length < 1 || length > maxCodeLength {
				return FormatError("a Huffman code has a length out of range")
			}
			if in.read(1) == 0 {
				break
			}
			length += 1 - 2*in.read(1)
		}
		lengths[symbol] = uint8(length)
	}
	c.build(lengths[:symbols])
	return nil
}

// build assigns the words. Lengths that ask for more words than exist make a
// code with none: the bzip2 command accepts them too, if the block leaves them unused.
func (c *code) build(lengths []uint8) {
	var counts [maxCodeLength + 1]int
	for _, length := range lengths {
		counts[length]++
	}
	for n := 1; n <= maxCodeLength; n++ {
		c.end[n] = c.end[n-1] + counts[n]<<(maxCodeLength-n)
		c.first[n] = c.first[n-1] + counts[n-1]
	}
	clear(c.quick[:])
	if c.end[maxCodeLength] > 1<<maxCodeLength {
		clear(c.end[:])
		return
	}
	next := c.first
	for symbol, length := range lengths {
		c.sorted[next[length]] = uint16(symbol)
		next[length]++
	}
	free := c.quick[:]
	for _, symbol := range c.sorted[:c.first[quickBits+1]] {
		length := lengths[symbol]
		span := 1 << (quickBits - length)
		for i := range free[:span] {
			free[i] = symbol<<lengthBits | uint16(length)
		}
		free = free[span:]
	}
}

// decode fills group with symbols, stopping before the symbol last. It returns
// how many there are, so fewer than len(group) means that last was taken.
func (c *code) decode(in *bitReader, group *[groupSize]uint16, last uint16) (int, error) {
	word, count := in.word, in.count // as locals they stay in registers
	for i := range group {
		if count < maxCodeLength {
			in.word, in.count = word, count
			in.refill()
			word, count = in.word, in.count
		}
		entry := c.quick[word>>(64-quickBits)]
		symbol, length := entry>>lengthBits, int(entry&(1<<lengthBits-1))
		if entry == 0 {
			if symbol, length = c.findLong(int(word >> (64 - maxCodeLength))); length == 0 {
				in.word, in.count = word, count
				return 0, FormatError("a block has bits that are not in its Huffman code")
			}
		}
		word <<= length & 63
		count -= length
		if symbol == last {
			in.word, in.count = word, count
			return i, nil
		}
		group[i] = symbol
	}
	in.word, in.count = word, count
	return len(group), nil
}

// findLong decodes a word that quick lacks. The length is 0 if there is no such word.
func (c *code) findLong(padded int) (symbol uint16, length int) {
	for n := quickBits + 1; n <= maxCodeLength; n++ {
		if padded < c.end[n] {
			return c.sorted[c.first[n]+(padded-c.end[n-1])>>(maxCodeLength-n)], n
		}
	}
	return 0, 0
}
