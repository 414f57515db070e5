package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/dustin/go-humanize/english"

	"gomr/conf"
	"gomr/internal/proto"
	"gomr/internal/rpc"
)

func (h *Head) register(on *rpc.Server) {
	rpc.HandlePipe(on, callLink, func(ctx context.Context, g greeting, pipe io.ReadWriteCloser) error {
		if err := h.welcome(g); err != nil {
			return coded(err)
		}
		if _, err := io.WriteString(pipe, accepted); err != nil {
			return err
		}
		return h.serveClient(ctx, pipe)
	})
	rpc.HandlePipe(on, callJoin, func(ctx context.Context, request joining, pipe io.ReadWriteCloser) error {
		m, err := h.enrol(request)
		if err != nil {
			return coded(err)
		}
		return takeAgent(ctx, h.fleet, m.host(h.folder), request.Host.HostSettings, pipe)
	})
	rpc.Handle(on, callStatus, func(ctx context.Context, _ proto.Done) (*Status, error) {
		if h.life.Err() != nil {
			return nil, h.errStopping()
		}
		return h.status(ctx), nil
	})
	handleChange(h, on, callUp, func(c change) greeting { return c.Greeting }, h.up)
	handleChange(h, on, callAdd, func(c change) greeting { return c.Greeting }, h.add)
	handleChange(h, on, callRemove, func(r removing) greeting { return r.Greeting }, h.remove)
	rpc.Handle(on, callAnswer, h.takeAnswer)
	rpc.HandleStream(on, callDown, h.down)
}

func (h *Head) welcome(g greeting) error {
	if h.life.Err() != nil {
		return h.errStopping()
	}
	return g.check(h.folder.name())
}

// handleChange registers a call that ends with the head's life. Any goroutine may tell
// its events, even after its end, and the last one is the cluster's status.
func handleChange[Request any](h *Head, on *rpc.Server, name string, greetingOf func(Request) greeting, handle func(context.Context, Request, func(Event)) error) {
	rpc.HandleStream(on, name, func(ctx context.Context, request Request, send func(Event) error) (Event, error) {
		if err := h.welcome(greetingOf(request)); err != nil {
			return Event{}, coded(err)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer context.AfterFunc(h.life, cancel)()
		var sending sync.Mutex
		defer func() {
			sending.Lock()
			defer sending.Unlock()
			cancel()
		}()
		err := handle(ctx, request, func(event Event) {
			sending.Lock()
			defer sending.Unlock()
			if ctx.Err() == nil && send(event) != nil {
				cancel()
			}
		})
		switch {
		case h.life.Err() != nil:
			return Event{}, h.errStopping()
		case err != nil:
			return Event{}, coded(err)
		}
		return Event{Status: h.status(ctx)}, nil
	})
}

// enrol returns the member that an agent dials in for. A name that is new becomes one.
func (h *Head) enrol(request joining) (member, error) {
	if err := h.welcome(request.Greeting); err != nil {
		return member{}, err
	}
	h.editing.Lock()
	r, name := h.current(), request.Host.Name
	m, known := r.member(name)
	err := (&conf.Cluster{Start: conf.ByHand}).CheckHost(name)
	switch {
	case err != nil:
	case known && m.Start != conf.ByHand:
		err = fmt.Errorf("the cluster launches an agent of its own on %s; give this one another --name", m.Name)
	case slices.Contains(r.Removed, name):
		err = fmt.Errorf("%s was removed from the cluster; to let it in again, run `gomr cluster add %[1]s`", name)
	case !known:
		m = r.newcomer(name)
		m.Start = conf.ByHand
		if err = r.checkRoom(); err == nil {
			err = h.commit(r.with(m))
		}
		defer h.configure() // once the lock is free
	}
	h.editing.Unlock()
	return m, err
}

// down sends how many jobs it stops, and returns with the agents gone.
func (h *Head) down(_ context.Context, request stopping, send func(int) error) (int, error) {
	running := 0
	if h.life.Err() == nil {
		running = h.queue.Running()
	}
	if running > 0 && !request.Force {
		return 0, coded(fmt.Errorf("the cluster is running %s, which `gomr job list --cluster %s` shows; wait, or give --force, and detached jobs carry on at the next `up`",
			english.Plural(running, "job", ""), h.folder.name()))
	}
	_ = send(running) // whoever has asked need not stay
	h.stop()
	<-h.stopped
	return running, coded(h.stopErr)
}

// callerAsker puts a launcher's questions to whoever has made a call.
type callerAsker struct {
	head *Head
	call context.Context
	tell func(Event)
}

func (a callerAsker) Confirm(ctx context.Context, text string) (bool, error) {
	got, err := a.ask(ctx, question{Text: text})
	return got.Yes, err
}

func (a callerAsker) Secret(ctx context.Context, prompt string) (string, error) {
	got, err := a.ask(ctx, question{Text: prompt, Secret: true})
	return got.Secret, err
}

func (a callerAsker) ask(ctx context.Context, q question) (answer, error) {
	q.ID = rand.Text()
	answers := make(chan answer, 1)
	a.head.questions.Store(q.ID, answers)
	defer a.head.questions.Delete(q.ID)
	a.tell(Event{Question: &q})
	select {
	case got := <-answers:
		if got.Fault != "" {
			return answer{}, errors.New(got.Fault)
		}
		return got, nil
	case <-a.call.Done():
		return answer{}, errors.New("the command that was asked has ended")
	case <-ctx.Done():
		return answer{}, ctx.Err()
	}
}

func (h *Head) takeAnswer(_ context.Context, got answer) (proto.Done, error) {
	if answers, open := h.questions.LoadAndDelete(got.ID); open {
		answers.(chan answer) <- got
	}
	return proto.Done{}, nil
}
