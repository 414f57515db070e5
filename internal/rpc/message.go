package rpc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// MaxMessage is the size in bytes of the largest request, event or reply.
const MaxMessage = 64 << 20

// maxDepth is how deeply a message's arrays and maps may nest.
const maxDepth = 32

// frameKind says what the message in a frame of a response is.
type frameKind byte

const (
	eventFrame frameKind = iota + 1
	replyFrame           // ends the response
	errorFrame           // ends the response; the message is a string
)

// A frame is its kind, the message's size in four bytes, and the message.
const headerSize = 5

func errTooLarge(size int64) error {
	return fmt.Errorf("a message of %d bytes is over the limit of %d", size, MaxMessage)
}

// encode appends a message to buffer.
func encode(buffer *bytes.Buffer, message any) error {
	start := buffer.Len()
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(buffer)
	if err := encoder.Encode(message); err != nil {
		return err
	}
	if size := buffer.Len() - start; size > MaxMessage {
		return errTooLarge(int64(size))
	}
	return nil
}

// decode fills message from data, which it does not keep.
func decode(data []byte, message any) error {
	reader := bytes.NewReader(data)
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(reader)
	if err := skipValue(decoder, reader, maxDepth); err != nil {
		return fmt.Errorf("bad message: %w", err)
	}
	if reader.Len() > 0 {
		return fmt.Errorf("bad message: %d bytes follow its end", reader.Len())
	}
	reader.Reset(data)
	if err := decoder.Decode(message); err != nil {
		return fmt.Errorf("bad message: %w", err)
	}
	return nil
}

// skipValue proves that a value holds all that it declares and nests no deeper
// than depth. The decoder trusts declared lengths and recurses without bound.
func skipValue(decoder *msgpack.Decoder, reader *bytes.Reader, depth int) error {
	code, err := decoder.PeekCode()
	if err != nil {
		return err
	}
	var children int
	switch {
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		children, err = decoder.DecodeArrayLen()
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		children, err = decoder.DecodeMapLen()
		children *= 2
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		size, err := decoder.DecodeBytesLen()
		if err != nil {
			return err
		}
		return skipBytes(reader, size)
	case msgpcode.IsExt(code):
		_, size, err := decoder.DecodeExtHeader()
		if err != nil {
			return err
		}
		return skipBytes(reader, size)
	default:
		return decoder.Skip()
	}
	if depth == 0 {
		return fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	for ; err == nil && children > 0; children-- {
		err = skipValue(decoder, reader, depth-1)
	}
	return err
}

func skipBytes(reader *bytes.Reader, size int) error {
	if size < 0 || size > reader.Len() {
		return io.ErrUnexpectedEOF
	}
	_, err := reader.Seek(int64(size), io.SeekCurrent)
	return err
}

// encodeFrame replaces buffer's contents with one frame.
func encodeFrame(buffer *bytes.Buffer, kind frameKind, message any) error {
	buffer.Reset()
	buffer.Write([]byte{byte(kind), 0, 0, 0, 0})
	if err := encode(buffer, message); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(buffer.Bytes()[1:], uint32(buffer.Len()-headerSize))
	return nil
}

// readFrame replaces buffer's contents with the next frame's message. The
// buffer grows with the bytes that arrive, not with the size that is declared.
func readFrame(r io.Reader, buffer *bytes.Buffer) (frameKind, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, endedEarly(err)
	}
	kind, size := frameKind(header[0]), int64(binary.BigEndian.Uint32(header[1:]))
	if kind < eventFrame || kind > errorFrame {
		return 0, fmt.Errorf("bad frame of kind %d", kind)
	}
	if size > MaxMessage {
		return 0, errTooLarge(size)
	}
	buffer.Reset()
	if _, err := io.CopyN(buffer, r, size); err != nil {
		return 0, endedEarly(err)
	}
	return kind, nil
}

func endedEarly(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("the response ended early: %w", err)
}
