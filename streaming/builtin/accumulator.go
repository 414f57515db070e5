package builtin

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gomr/streaming/frame"
)

// kind is a type of aggregate.
type kind uint8

const (
	longSum kind = iota
	longMax
	longMin
	doubleSum
	stringMax
	stringMin
	uniqueCount
	histogram
)

var kindNames = [...]string{
	longSum:     "LongValueSum",
	longMax:     "LongValueMax",
	longMin:     "LongValueMin",
	doubleSum:   "DoubleValueSum",
	stringMax:   "StringValueMax",
	stringMin:   "StringValueMin",
	uniqueCount: "UniqValueCount",
	histogram:   "ValueHistogram",
}

// parseKind returns the kind that a key names, and where its id starts.
func parseKind(key []byte) (_ kind, id int, err error) {
	name, _, found := bytes.Cut(key, []byte(":"))
	if !found {
		return 0, 0, errors.New("it names no type; a mapper prints Type:id, tab, value, as in LongValueSum:word")
	}
	for k, known := range kindNames {
		if bytes.EqualFold(name, []byte(known)) {
			return kind(k), len(name) + 1, nil
		}
	}
	return 0, 0, fmt.Errorf("the type %s is none of %s", quote(name), strings.Join(kindNames[:], ", "))
}

// accumulator holds what is needed of one group's values. Its kind says which
// of the other fields is in use.
type accumulator struct {
	kind  kind
	empty bool

	sum    wideSum
	long   int64
	double float64
	text   []byte
	items  itemSet
}

func (a *accumulator) reset(k kind) {
	a.kind, a.empty, a.sum, a.double = k, true, wideSum{}, 0
	switch k {
	case uniqueCount:
		a.items.reset(0)
	case histogram:
		a.items.reset(wideSumSize)
	default:
	}
}

func (a *accumulator) add(value []byte) error {
	first := a.empty
	a.empty = false
	switch a.kind {
	case longSum:
		n, err := parseLong(value)
		a.sum.add(n)
		return err
	case longMax, longMin:
		n, err := parseLong(value)
		if first || (n > a.long) == (a.kind == longMax) {
			a.long = n
		}
		return err
	case doubleSum:
		f, err := parseDouble(value)
		a.double += f
		return err
	case stringMax, stringMin:
		if first || (frame.CompareUTF16(value, a.text) > 0) == (a.kind == stringMax) {
			a.text = append(a.text[:0], value...)
		}
	case uniqueCount:
		a.items.add(value)
	case histogram:
		return addToHistogram(&a.items, value)
	}
	return nil
}

// takePartial appends the next of the one or more values that stand for all
// that were added. Each is valid input in its own right.
func (a *accumulator) takePartial(dst []byte) (_ []byte, more bool) {
	switch a.kind {
	case longSum:
		n, more := a.sum.take()
		return strconv.AppendInt(dst, n, 10), more
	case uniqueCount:
		item, _ := a.items.current()
		return append(dst, item...), a.items.advance()
	case histogram:
		return takeFromHistogram(dst, &a.items)
	default:
		return a.appendSingle(dst), false
	}
}

func (a *accumulator) appendResult(dst []byte, maxUnique int64) ([]byte, error) {
	switch a.kind {
	case longSum:
		if !a.sum.fits() {
			return dst, errors.New("the sum overflows a signed 64-bit integer; DoubleValueSum takes larger numbers")
		}
		return strconv.AppendInt(dst, a.sum.low, 10), nil
	case uniqueCount:
		return strconv.AppendInt(dst, min(int64(a.items.count), maxUnique), 10), nil
	case histogram:
		return appendHistogram(dst, &a.items)
	default:
		return a.appendSingle(dst), nil
	}
}

// appendSingle serves the kinds whose result is also their one partial result.
func (a *accumulator) appendSingle(dst []byte) []byte {
	switch a.kind {
	case longMax, longMin:
		return strconv.AppendInt(dst, a.long, 10)
	case doubleSum:
		return frame.AppendJavaDouble(dst, a.double)
	default:
		return append(dst, a.text...)
	}
}

func parseLong(text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a signed 64-bit integer", quote(text))
	}
	return n, nil
}

// parseDouble accepts what Java's Double.parseDouble does. Unlike Go's parser,
// that allows blanks around a number and a type letter after it, but no
// underscores and only one spelling each of NaN and Infinity.
func parseDouble(text []byte) (float64, error) {
	number := bytes.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	switch string(number) {
	case "NaN", "+NaN", "-NaN":
		return math.NaN(), nil
	case "Infinity", "+Infinity":
		return math.Inf(1), nil
	case "-Infinity":
		return math.Inf(-1), nil
	}
	if n := len(number); n > 0 && strings.IndexByte("dDfF", number[n-1]) >= 0 {
		number = number[:n-1]
	}
	f, err := strconv.ParseFloat(string(number), 64)
	finite := err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	if (finite || errors.Is(err, strconv.ErrRange)) && bytes.IndexByte(number, '_') < 0 {
		return f, nil
	}
	return 0, fmt.Errorf("%s is not a number", quote(text))
}
