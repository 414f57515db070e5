package builtin

import (
	"encoding/binary"
	"math"
)

// wideSum is the exact sum of 64-bit integers, low + wraps*2^64, so whether it
// overflows depends neither on their order nor on how they were combined.
type wideSum struct {
	low, wraps int64
}

func (s *wideSum) add(n int64) {
	low := s.low + n
	switch {
	case n > 0 && low < s.low:
		s.wraps++
	case n < 0 && low > s.low:
		s.wraps--
	}
	s.low = low
}

// fits reports whether low is the whole sum.
func (s *wideSum) fits() bool { return s.wraps == 0 }

// take returns the next of the fewest 64-bit integers that add up to the sum.
func (s *wideSum) take() (n int64, more bool) {
	switch {
	case s.wraps > 0:
		s.add(-math.MaxInt64)
		return math.MaxInt64, true
	case s.wraps < 0:
		s.add(math.MaxInt64) // The least integer has no negation.
		s.add(1)
		return math.MinInt64, true
	}
	return s.low, false
}

func (s *wideSum) float() float64 { return float64(s.low) + math.Ldexp(float64(s.wraps), 64) }

// wideSumSize is the size of a stored sum. Zero bytes are the sum 0.
const wideSumSize = 16

func loadWideSum(b []byte) wideSum {
	return wideSum{int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint64(b[8:]))}
}

func (s *wideSum) store(b []byte) {
	binary.LittleEndian.PutUint64(b, uint64(s.low))
	binary.LittleEndian.PutUint64(b[8:], uint64(s.wraps))
}
