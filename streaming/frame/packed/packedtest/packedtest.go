// Package packedtest draws msgpack values, and encodings of them, for property tests.
package packedtest

import (
	"encoding/binary"
	"math"
	"strings"

	"pgregory.net/rapid"
)

// Map is a map's keys and values, in the order in which they are encoded.
type Map [][2]any

// Ext is an ext value: its type byte, and then its data.
type Ext []byte

// Value draws a nil, bool, int64, uint64, float64, string, []byte or [Ext], or
// an []any or [Map] of up to depth levels. Equal and nearly equal values are common.
func Value(t *rapid.T, depth int) any {
	kinds := 9
	if depth > 0 {
		kinds = 12
	}
	switch rapid.IntRange(1, kinds).Draw(t, "kind") {
	case 1:
		return rapid.SampledFrom([]any{nil, false, true}).Draw(t, "constant")
	case 2:
		return rapid.Int64Range(-2, 2).Draw(t, "small")
	case 3:
		return rapid.Int64().Draw(t, "integer")
	case 4:
		return rapid.SampledFrom([]any{
			int64(1 << 53), int64(1<<53 + 1), float64(1 << 53), int64(-1 << 63), float64(-1 << 63), int64(1<<63 - 1),
			uint64(1 << 63), float64(1 << 63), uint64(math.MaxUint64), float64(1 << 64), int64(1 << 60), float64(1 << 60),
			1.0, -1.0, math.Copysign(0, -1), 0.1, float64(float32(0.1)), 1e-300, 1e300, math.Inf(1), math.Inf(-1), math.NaN(),
		}).Draw(t, "edge")
	case 5:
		return rapid.Float64().Draw(t, "float")
	case 6, 7:
		return text(t)
	case 8:
		return []byte(text(t))
	case 9:
		return append(Ext{rapid.ByteRange(0, 2).Draw(t, "type")}, text(t)...)
	case 10:
		entries := make(Map, rapid.IntRange(0, 3).Draw(t, "entries"))
		for i := range entries {
			entries[i] = [2]any{Value(t, depth-1), Value(t, depth-1)}
		}
		return entries
	default:
		elements := make([]any, rapid.IntRange(0, 3).Draw(t, "elements"))
		for i := range elements {
			elements[i] = Value(t, depth-1)
		}
		return elements
	}
}

func text(t *rapid.T) string {
	parts := rapid.SampledFrom([]string{"a", "b", "\x00", "\x01", "\x02", "\n", `"\`, "é", strings.Repeat("x", 130)})
	return strings.Join(rapid.SliceOfN(parts, 0, 3).Draw(t, "text"), "")
}

// Encode draws one of the encodings that a value's type has.
func Encode(t *rapid.T, value any) []byte {
	switch v := value.(type) {
	case bool:
		return map[bool][]byte{false: {0xc2}, true: {0xc3}}[v]
	case uint64:
		return binary.BigEndian.AppendUint64([]byte{0xcf}, v)
	case int64:
		return encodeInt(t, v)
	case float64:
		if float64(float32(v)) == v && rapid.Bool().Draw(t, "narrow") {
			return binary.BigEndian.AppendUint32([]byte{0xca}, math.Float32bits(float32(v)))
		}
		return binary.BigEndian.AppendUint64([]byte{0xcb}, math.Float64bits(v))
	case string:
		return append(pick(t, short(0xa0, len(v), 32), sized(0xd9, uint64(len(v)), 1, 2, 4)), v...)
	case []byte:
		return append(pick(t, sized(0xc4, uint64(len(v)), 1, 2, 4)), v...)
	case Ext:
		fixed := map[int][][]byte{1: {{0xd4}}, 2: {{0xd5}}, 4: {{0xd6}}, 8: {{0xd7}}, 16: {{0xd8}}}
		return append(pick(t, fixed[len(v)-1], sized(0xc7, uint64(len(v)-1), 1, 2, 4)), v...)
	case []any:
		encoded := pick(t, short(0x90, len(v), 16), sized(0xdc, uint64(len(v)), 2, 4))
		for _, element := range v {
			encoded = append(encoded, Encode(t, element)...)
		}
		return encoded
	case Map:
		encoded := pick(t, short(0x80, len(v), 16), sized(0xde, uint64(len(v)), 2, 4))
		for _, entry := range rapid.Permutation(v).Draw(t, "order") {
			encoded = append(append(encoded, Encode(t, entry[0])...), Encode(t, entry[1])...)
		}
		return encoded
	default:
		return []byte{0xc0}
	}
}

func encodeInt(t *rapid.T, n int64) []byte {
	var forms [][]byte
	if -32 <= n && n <= 127 {
		forms = append(forms, []byte{byte(n)})
	}
	if n >= 0 {
		forms = append(forms, sized(0xcc, uint64(n), 1, 2, 4, 8)...)
	}
	for i, width := range []int{1, 2, 4, 8} {
		if high := n >> (8*width - 1); high == 0 || high == -1 {
			forms = append(forms, head(0xd0+byte(i), uint64(n), width))
		}
	}
	return pick(t, forms)
}

func pick(t *rapid.T, lists ...[][]byte) []byte {
	var forms [][]byte
	for _, list := range lists {
		forms = append(forms, list...)
	}
	return rapid.SampledFrom(forms).Draw(t, "form")
}

// short returns the form that holds n in its code, if n is below limit.
func short(code byte, n, limit int) [][]byte {
	if n >= limit {
		return nil
	}
	return [][]byte{{code + byte(n)}}
}

// sized returns those that can hold n of some forms with consecutive codes.
func sized(code byte, n uint64, widths ...int) (forms [][]byte) {
	for i, width := range widths {
		if n>>(8*width) == 0 {
			forms = append(forms, head(code+byte(i), n, width))
		}
	}
	return forms
}

func head(code byte, n uint64, width int) []byte {
	return append([]byte{code}, binary.BigEndian.AppendUint64(nil, n)[8-width:]...)
}
