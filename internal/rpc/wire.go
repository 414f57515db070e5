package rpc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Each way of a remote link is the greeting and then packets. A packet is the
// size of its payload, the CRC-32C of all payloads so far, the CRC-32C of those
// eight bytes, and the payload. Numbers are four bytes, big-endian. An empty
// packet is the last.
const (
	greetingStart = "gomr link "
	greeting      = greetingStart + version + "\n"

	packetHeader = 12
	maxPayload   = yamuxHeader + maxPiece
)

// A payload is whole frames of yamux, which holds a stream's lock while it reads
// one: a pipe that stalled within a frame would keep a call from being cancelled.
const (
	yamuxHeader = 12       // version, type, flags (2), stream (4), length (4)
	yamuxData   = 0        // the type whose length is that of a body
	maxPiece    = 64 << 10 // the most that a stream writes at once
)

func checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// outboxRoom is the number of packets past which large writes wait.
const outboxRoom = 4

// outbox holds what a remote link has yet to send. Its Write never blocks, so a
// stalled pipe cannot keep a call from being cancelled. Large writes call
// awaitRoom first, which keeps it short for the small ones.
type outbox struct {
	filled  chan struct{} // there is something to send
	emptied chan struct{} // a packet has been taken
	turn    chan struct{} // held by the first of those who wait for room
	header  []byte        // awaits its body

	mu       sync.Mutex
	packets  []*bytes.Buffer
	finished bool
}

var packetPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newOutbox() *outbox {
	return &outbox{filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Write takes a frame's header or its body, as yamux writes them.
func (o *outbox) Write(p []byte) (int, error) {
	if len(o.header) == 0 && p[1] == yamuxData && binary.BigEndian.Uint32(p[8:]) > 0 {
		o.header = append(o.header, p...)
	} else {
		o.add(o.header, p)
		o.header = o.header[:0]
	}
	return len(p), nil
}

// add puts head and rest in one packet.
func (o *outbox) add(head, rest []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.finished {
		return
	}
	if len(o.packets) == 0 || o.packets[len(o.packets)-1].Len()+len(head)+len(rest) > packetHeader+maxPayload {
		o.startPacket()
	}
	last := o.packets[len(o.packets)-1]
	last.Write(head)
	last.Write(rest)
}

func (o *outbox) startPacket() {
	packet := packetPool.Get().(*bytes.Buffer)
	packet.Reset()
	packet.Write(make([]byte, packetHeader))
	o.packets = append(o.packets, packet)
	signal(o.filled)
}

// finish adds the last packet. What is written later is dropped.
func (o *outbox) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.finished {
		o.finished = true
		o.startPacket()
	}
}

// awaitRoom returns true once the outbox is short, or false if either channel is closed first.
func (o *outbox) awaitRoom(stream, link <-chan struct{}) bool {
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-stream:
		return false
	case <-link:
		return false
	}
	for o.length() >= outboxRoom {
		select {
		case <-o.emptied:
		case <-stream:
			return false
		case <-link:
			return false
		}
	}
	return true
}

func (o *outbox) length() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.packets)
}

// take returns the oldest packet, or nil.
func (o *outbox) take() *bytes.Buffer {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.packets) == 0 {
		return nil
	}
	packet := o.packets[0]
	o.packets[0], o.packets = nil, o.packets[1:]
	signal(o.emptied)
	return packet
}

// sendTo writes to pipe until that fails, the last packet has gone or done is closed.
func (o *outbox) sendTo(pipe io.Writer, done <-chan struct{}) error {
	if _, err := io.WriteString(pipe, greeting); err != nil {
		return err
	}
	var sum uint32
	for {
		packet := o.take()
		if packet == nil {
			select {
			case <-o.filled:
				continue
			case <-done:
				return nil
			}
		}
		data := packet.Bytes()
		sum = checksum(sum, data[packetHeader:])
		binary.BigEndian.PutUint32(data, uint32(len(data)-packetHeader))
		binary.BigEndian.PutUint32(data[4:], sum)
		binary.BigEndian.PutUint32(data[8:], checksum(0, data[:8]))
		if _, err := pipe.Write(data); err != nil || len(data) == packetHeader {
			return err
		}
		packetPool.Put(packet)
	}
}

var errDamaged = errors.New("bytes were damaged on their way over the link (a checksum is wrong)")

// wireReader gives the payloads of a remote link, each once it has been checked.
type wireReader struct {
	r       *bufio.Reader
	greeted bool
	sum     uint32
	left    int // of the current payload, all of which is in r's buffer
	err     error
}

func newWireReader(r io.Reader) *wireReader {
	return &wireReader{r: bufio.NewReaderSize(r, packetHeader+maxPayload)}
}

func (w *wireReader) Read(p []byte) (int, error) {
	if w.left == 0 && w.err == nil {
		w.err = w.nextPacket()
	}
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.r.Read(p[:min(len(p), w.left)])
	w.left -= n
	return n, err
}

func (w *wireReader) nextPacket() error {
	if !w.greeted {
		if err := w.readGreeting(); err != nil {
			return err
		}
		w.greeted = true
	}
	header, err := w.r.Peek(packetHeader)
	if err != nil {
		return w.strayOr(err)
	}
	size, sum := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
	if checksum(0, header[:8]) != binary.BigEndian.Uint32(header[8:]) || size > maxPayload {
		return w.strayOr(errDamaged)
	}
	packet, err := w.r.Peek(packetHeader + int(size))
	if err != nil {
		return err
	}
	if w.sum = checksum(w.sum, packet[packetHeader:]); w.sum != sum {
		return errDamaged
	}
	if size == 0 {
		return io.EOF
	}
	w.left = int(size)
	_, err = w.r.Discard(packetHeader)
	return err
}

// readGreeting fails at the first wrong byte, for a stranger may send no more.
func (w *wireReader) readGreeting() error {
	for i := range len(greeting) {
		start, err := w.r.Peek(i + 1)
		switch {
		case err != nil:
			return err
		case start[i] == greeting[i]:
		case i >= len(greetingStart):
			theirs, _, _ := bytes.Cut(w.buffered()[len(greetingStart):], []byte("\n"))
			return fmt.Errorf("the other end is another version of gomr: its link is of version %.10q, and this one's of %q", theirs, version)
		default:
			return w.strayOr(fmt.Errorf("the other end is not gomr, or is an older version: it starts with the bytes % .12x", w.buffered()))
		}
	}
	_, err := w.r.Discard(len(greeting))
	return err
}

func (w *wireReader) buffered() []byte {
	data, _ := w.r.Peek(w.r.Buffered())
	return data
}

// strayOr returns an error that shows the text which comes next, or else err.
// A packet starts with a zero byte, so it is never taken for text.
func (w *wireReader) strayOr(err error) error {
	data := w.buffered()
	end := bytes.IndexFunc(data, func(r rune) bool {
		return r == utf8.RuneError || !unicode.IsPrint(r) && !unicode.IsSpace(r) && r != '\x1b'
	})
	if end >= 0 {
		data = data[:end]
	}
	if len(data) < 2 {
		return err
	}
	data, _, _ = bytes.Cut(data, []byte(greeting))
	return fmt.Errorf("something other than gomr wrote %.100q to the link; look for a program that the shell's start-up files leave running", bytes.TrimSpace(data))
}
