package frame

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"time"

	"gomr/streaming/frame/packed"
)

// AppendJSON appends one whole msgpack value as JSON, on one line. What JSON
// lacks becomes a string: bin is base64, a timestamp RFC 3339, a float "NaN",
// "Infinity" or "-Infinity", and a map's key its own JSON. Any other ext is
// {"ext":TYPE,"data":BASE64}. A string keeps bytes that are not UTF-8.
func AppendJSON(dst, value []byte) ([]byte, error) {
	p := jsonPrinter{text: dst, rest: value}
	err := p.value(0)
	if err == nil && len(p.rest) > 0 {
		err = errors.New("more bytes follow the value")
	}
	if err != nil {
		return dst, badStream(msgpackName, value, len(value)-len(p.rest), err)
	}
	return p.text, nil
}

// appendPackedText appends a string that fits on a line as it is, and any
// other value as JSON.
func appendPackedText(dst, value []byte) ([]byte, error) {
	h, content, rest, err := packed.Next(value)
	if err == nil && h.Kind == packed.String && len(rest) == 0 &&
		bytes.IndexByte(content, '\n') < 0 && bytes.IndexByte(content, '\r') < 0 {
		return append(dst, content...), nil
	}
	return AppendJSON(dst, value)
}

// jsonPrinter moves values from the front of rest to the end of text.
type jsonPrinter struct {
	text, rest []byte
	// inKey is set inside a map's key. Keys within it are not made strings, as
	// each level would double the backslashes.
	inKey bool
}

func (p *jsonPrinter) value(depth int) error {
	h, content, rest, err := packed.Next(p.rest)
	if err != nil {
		return err
	}
	if (h.Kind == packed.Array || h.Kind == packed.Map) && depth == packed.MaxDepth {
		return packed.TooDeep()
	}
	p.rest = rest
	switch h.Kind {
	case packed.Bool:
		p.text = strconv.AppendBool(p.text, h.N != 0)
	case packed.Uint:
		p.text = strconv.AppendUint(p.text, h.N, 10)
	case packed.Int:
		p.text = strconv.AppendInt(p.text, int64(h.N), 10)
	case packed.Float32:
		p.text = appendJSONFloat(p.text, h.Float(), 32)
	case packed.Float64:
		p.text = appendJSONFloat(p.text, h.Float(), 64)
	case packed.String:
		p.text = appendJSONString(p.text, content)
	case packed.Binary:
		p.text = appendBase64(p.text, content)
	case packed.Ext:
		p.text = appendJSONExt(p.text, content)
	case packed.Array:
		return p.array(h.N, depth+1)
	case packed.Map:
		return p.object(h.N, depth+1)
	default:
		p.text = append(p.text, "null"...)
	}
	return nil
}

func (p *jsonPrinter) array(elements uint64, depth int) error {
	p.text = append(p.text, '[')
	for i := range elements {
		if i > 0 {
			p.text = append(p.text, ',')
		}
		if err := p.value(depth); err != nil {
			return err
		}
	}
	p.text = append(p.text, ']')
	return nil
}

func (p *jsonPrinter) object(entries uint64, depth int) error {
	p.text = append(p.text, '{')
	for i := range entries {
		if i > 0 {
			p.text = append(p.text, ',')
		}
		if err := p.key(depth); err != nil {
			return err
		}
		p.text = append(p.text, ':')
		if err := p.value(depth); err != nil {
			return err
		}
	}
	p.text = append(p.text, '}')
	return nil
}

func (p *jsonPrinter) key(depth int) error {
	start, nested := len(p.text), p.inKey
	p.inKey = true
	err := p.value(depth)
	if p.inKey = nested; err != nil || nested || p.text[start] == '"' {
		return err
	}
	end := len(p.text)
	p.text = appendJSONString(p.text, p.text[start:end])
	p.text = append(p.text[:start], p.text[end:]...)
	return nil
}

// appendJSONFloat shows a whole float as the integer that it equals as a key.
func appendJSONFloat(dst []byte, f float64, bitSize int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f), math.IsInf(f, 0):
		return append(AppendJavaDouble(append(dst, '"'), f), '"')
	case size >= 1e21, size != 0 && size < 1e-6:
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	case f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 0, bitSize)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	}
}

// appendJSONString allocates nothing, as encoding/json would for each record.
func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for i, c := range text {
		switch {
		case c == '"', c == '\\':
			dst = append(dst, '\\', c)
		case c >= ' ':
			dst = append(dst, c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		default:
			dst = hex.AppendEncode(append(dst, `\u00`...), text[i:i+1])
		}
	}
	return append(dst, '"')
}

func appendBase64(dst, content []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), content), '"')
}

func appendJSONExt(dst, content []byte) []byte {
	if seconds, nanoseconds, ok := packed.Time(content); ok {
		moment := time.Unix(seconds, int64(nanoseconds)).UTC()
		return append(moment.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	dst = strconv.AppendInt(append(dst, `{"ext":`...), int64(int8(content[0])), 10)
	return append(appendBase64(append(dst, `,"data":`...), content[1:]), '}')
}
