package guard

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/vmihailenco/msgpack/v5"
)

// request is what the worker sends on the lifeline. Each but a withdrawal gets one reply.
type request struct {
	Kind   requestKind
	Prompt string
}

type requestKind uint8

const (
	probe     requestKind = iota // is there a terminal to ask on?
	ask                          // for a line
	askSecret                    // the same, with no echo
	withdraw                     // the open question, if it is not answered yet
)

type reply struct {
	Line  []byte
	Fault string
}

var errGuardDead = errors.New("gomr is ending")

func openLifeline(fd int) *os.File {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // only saves the read a thread
	return os.NewFile(uintptr(fd), "lifeline")
}

// serve answers the worker's requests until it ends.
func (c *console) serve(lifeline *os.File) {
	requests, replies := msgpack.NewDecoder(lifeline), msgpack.NewEncoder(lifeline)
	var open sync.WaitGroup
	stop := func() {}
	for {
		var r request
		err := requests.Decode(&r)
		stop()
		open.Wait()
		if err != nil {
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		stop = cancel
		if r.Kind != withdraw {
			open.Go(func() { _ = replies.Encode(c.answer(ctx, r)) }) // fails only if the worker has ended
		}
	}
}

func (c *console) answer(ctx context.Context, r request) reply {
	if r.Kind == probe {
		if !canAsk() {
			return reply{Fault: "there is no terminal"}
		}
		return reply{}
	}
	line, err := c.ask(ctx, r.Prompt, r.Kind == askSecret)
	if err != nil {
		return reply{Fault: err.Error()}
	}
	return reply{Line: line}
}

// Terminal is the user's terminal, as the worker reaches it: by way of the guard.
// It does not depend on stdin or stderr, and is safe for concurrent use.
type Terminal struct {
	mutex    sync.Mutex
	lifeline *os.File
	replies  chan reply
	// guardDead is closed when the lifeline ends.
	guardDead chan struct{}
}

type terminalKey struct{}

func watchGuard(fd int) *Terminal {
	t := &Terminal{lifeline: openLifeline(fd), replies: make(chan reply, 1), guardDead: make(chan struct{})}
	go func() {
		defer close(t.guardDead)
		for replies := msgpack.NewDecoder(t.lifeline); ; {
			var r reply
			if replies.Decode(&r) != nil {
				return
			}
			t.replies <- r
		}
	}()
	return t
}

// TerminalOf returns the terminal of the work that [Run] gave ctx to, or nil if
// that has none or is in the background.
func TerminalOf(ctx context.Context) *Terminal {
	t, _ := ctx.Value(terminalKey{}).(*Terminal)
	if t == nil {
		return nil
	}
	if _, err := t.call(ctx, request{Kind: probe}); err != nil {
		return nil
	}
	return t
}

// Ask shows a prompt as it is, and returns the line that is typed. A secret is not
// echoed. However it ends, the terminal is as it was by the time it returns.
func (t *Terminal) Ask(ctx context.Context, prompt string, secret bool) (string, error) {
	if secret {
		return t.call(ctx, request{askSecret, prompt})
	}
	return t.call(ctx, request{ask, prompt})
}

func (t *Terminal) call(ctx context.Context, r request) (string, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return "", err
	}
	// These fail only if the guard is dead, which is seen below.
	requests := msgpack.NewEncoder(t.lifeline)
	_ = requests.Encode(r)
	for ended := ctx.Done(); ; {
		select {
		case <-ended:
			_ = requests.Encode(request{Kind: withdraw})
			ended = nil
		case <-t.guardDead:
			return "", errGuardDead
		case answer := <-t.replies:
			if answer.Fault != "" && ctx.Err() == nil {
				return "", errors.New(answer.Fault)
			}
			return string(answer.Line), ctx.Err()
		}
	}
}
