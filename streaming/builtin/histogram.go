package builtin

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gomr/streaming/frame"
)

// A histogram is an itemSet in which each item's note is its count, a wideSum.

// addToHistogram counts a value that is an item, or an item, a tab and a count.
func addToHistogram(items *itemSet, value []byte) (err error) {
	n := int64(1)
	if tab := bytes.LastIndexByte(value, '\t'); tab >= 0 {
		if n, err = parseLong(value[tab+1:]); err != nil {
			return fmt.Errorf("in the value %s, the count %w", quote(value), err)
		}
		value = value[:tab]
	}
	note := items.add(value)
	count := loadWideSum(note)
	count.add(n)
	count.store(note)
	return nil
}

// takeFromHistogram appends the next item with its count, or a part of that.
func takeFromHistogram(dst []byte, items *itemSet) (_ []byte, more bool) {
	item, note := items.current()
	count := loadWideSum(note)
	n, more := count.take()
	count.store(note)
	return strconv.AppendInt(append(append(dst, item...), '\t'), n, 10), more || items.advance()
}

// appendHistogram appends the number of items and then, of their counts, the
// least, the median, the greatest, the mean and the deviation.
func appendHistogram(dst []byte, items *itemSet) ([]byte, error) {
	var total wideSum
	counts := make([]int64, 0, items.count)
	for more := true; more; more = items.advance() {
		item, note := items.current()
		count := loadWideSum(note)
		if !count.fits() {
			return dst, fmt.Errorf("the count of %s overflows a signed 64-bit integer", quote(item))
		}
		total.add(count.low)
		counts = append(counts, count.low)
	}
	slices.Sort(counts)

	size := len(counts)
	mean, squares := total.float()/float64(size), 0.0
	for _, count := range counts {
		distance := float64(count) - mean
		squares += float64(distance * distance) // The conversion keeps processors from fusing the two roundings.
	}
	for _, n := range [...]int64{int64(size), counts[0], counts[size/2], counts[size-1]} {
		dst = append(strconv.AppendInt(dst, n, 10), '\t')
	}
	dst = append(frame.AppendJavaDouble(dst, mean), '\t')
	return frame.AppendJavaDouble(dst, math.Sqrt(squares/float64(size))), nil
}
