package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// wire returns one whole way of a remote link, with a packet for each payload.
func wire(t testing.TB, payloads ...string) []byte {
	o := newOutbox()
	for _, payload := range payloads {
		o.startPacket()
		o.add(nil, []byte(payload))
	}
	o.finish()
	var sent bytes.Buffer
	if err := o.sendTo(&sent, nil); err != nil {
		t.Fatal(err)
	}
	return sent.Bytes()
}

func readWire(data []byte) (string, error) {
	got, err := io.ReadAll(newWireReader(bytes.NewReader(data)))
	return string(got), err
}

func TestNoFlippedBitPasses(t *testing.T) {
	whole := wire(t, "first", "second")
	if got, err := readWire(whole); got != "firstsecond" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	for bit := range 8 * len(whole) {
		data := slices.Clone(whole)
		data[bit/8] ^= 1 << (bit % 8)
		got, err := readWire(data)
		if err == nil || !slices.Contains([]string{"", "first", "firstsecond"}, got) || bit/8 >= len(greeting) && !errors.Is(err, errDamaged) {
			t.Errorf("bit %d: got %q, %v", bit, got, err)
		}
	}
}

func TestAMissingPacketIsDamage(t *testing.T) {
	data := slices.Delete(wire(t, "first", "second"), len(greeting), len(greeting)+packetHeader+len("first"))
	if got, err := readWire(data); got != "" || !errors.Is(err, errDamaged) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestStrangersEndALinkWithAReason(t *testing.T) {
	packets := string(wire(t, "\x00\x02\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00")[len(greeting):])
	for sent, want := range map[string]string{
		"hi\n":                      `wrote "hi" to the link`,
		"\x1b[1mmail\n" + greeting:  `wrote "\x1b[1mmail" to the link`,
		greeting + "hi\n" + packets: `wrote "hi" to the link`,
		"gomr link 1\n":             `another version of gomr: its link is of version "1"`,
		"gomr link 20\n":            `of version "20"`,
		"\x00\x01\x00\x01":          "not gomr, or is an older version: it starts with the bytes 00 01 00 01",
	} {
		near, far := net.Pipe()
		link := serve(t, new(Server), near, Near, true)
		go func() { _, _ = io.WriteString(far, sent) }()
		_, err := Call[int](t.Context(), link.Client(), "any", 0)
		if err == nil || !strings.Contains(err.Error(), want) || !errors.Is(err, link.Err()) || link.Received() == 0 {
			t.Errorf("%q: got %v, want %q", sent, err, want)
		}
	}
}

// explaining is a pipe whose writes fail at once, and whose Read says why a little later.
type explaining struct{ io.Closer }

func (explaining) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func (explaining) Read([]byte) (int, error) {
	time.Sleep(lastWords / 2)
	return 0, errors.New("the agent was killed")
}

func TestALinkEndsWithItsPipesReason(t *testing.T) {
	bubble(t, func(t *testing.T) {
		link := serve(t, new(Server), explaining{io.NopCloser(nil)}, Near, true)
		if _, err := Call[int](t.Context(), link.Client(), "any", 0); err == nil || err.Error() != "call any: the agent was killed" {
			t.Errorf("got %v", err)
		}
	})
}

// lingering is a pipe that stays open after its Close, as a process's stdout does until it exits.
type lingering struct{ net.Conn }

func (l lingering) Close() error { return l.SetDeadline(time.Now()) }

func TestHangUpWaitsForTheOtherEndToLetGo(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, far := net.Pipe()
		nearLink, farLink := serve(t, new(Server), near, Near, true), serve(t, new(Server), lingering{far}, Far, true)
		nearLink.HangUp()
		synctest.Wait()
		if nearLink.Err() != nil || !errors.Is(farLink.Err(), ErrHungUp) {
			t.Errorf("near: %v; far: %v", nearLink.Err(), farLink.Err())
		}
		_ = far.Close()
		<-nearLink.Done()
	})
}

func TestAStalledPipeDoesNotHoldUpCancellation(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, _ := net.Pipe()
		client := serve(t, new(Server), near, Near, true).Client()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var calls sync.WaitGroup
		for i := range 400 {
			calls.Go(func() {
				if _, err := Call[int](ctx, client, "any", make([]byte, i*100)); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			})
		}
		calls.Wait()
	})
}

// slow is a connection that writes a MiB a second.
type slow struct{ net.Conn }

func (s slow) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Second >> 20)
	return s.Conn.Write(p)
}

func TestSmallCallsOvertakeData(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s, data := echoServer(), noise(blockSize)
		HandleDownload(s, "endless", func(_ context.Context, _ int, w io.Writer) (err error) {
			for err == nil {
				_, err = w.Write(data)
			}
			return err
		})
		near, far := net.Pipe()
		serve(t, s, slow{far}, Far, true)
		client := serve(t, new(Server), near, Near, true).Client()
		for range 12 {
			r, err := Download(t.Context(), client, "endless", 0)
			if err != nil {
				t.Fatal(err)
			}
			go func() { _, _ = io.Copy(io.Discard, r) }()
		}
		for range 5 {
			time.Sleep(time.Second)
			start := time.Now()
			if _, err := Call[int](t.Context(), client, "count", 0); err != nil || time.Since(start) > time.Second {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		}
		_ = client.Close()
		time.Sleep(time.Minute)
	})
}

func FuzzWire(f *testing.F) {
	f.Add(wire(f, "first", "second"))
	f.Add([]byte("gomr link 1\nhello"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := readWire(data)
		if got != "" && !bytes.HasPrefix(data, []byte(greeting)) {
			t.Errorf("got %q with no greeting", got)
		}
		if err != nil && strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("the reason is not fit for a terminal: %q", err)
		}
	})
}
