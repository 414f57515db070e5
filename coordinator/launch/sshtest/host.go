package sshtest

import (
	"bytes"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

// Host is one server. Its methods may be called from any goroutine.
type Host struct {
	Name string
	// Home and Tmp are its commands' HOME and TMPDIR.
	Home, Tmp string
	// Address is 127.0.0.1 and Port.
	Address string
	Port    int

	options Options
	config  *ssh.ServerConfig
	running sync.WaitGroup

	logins, dropped, starting, toDrop, received atomic.Int64
	corrupt, down                               atomic.Bool

	mu       sync.Mutex
	changed  *sync.Cond // stalled, or conns
	stalled  bool
	conns    map[*conn]bool
	commands map[int]bool
}

func (c *Cluster) start(name string, options Options) *Host {
	c.t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	c.must(err)
	h := &Host{
		Name:     name,
		Home:     filepath.Join(c.Dir, "hosts", name, "home"),
		Tmp:      filepath.Join(c.Dir, "hosts", name, "tmp"),
		Address:  listener.Addr().String(),
		Port:     listener.Addr().(*net.TCPAddr).Port,
		options:  options,
		config:   &ssh.ServerConfig{PublicKeyCallback: options.Admit},
		conns:    map[*conn]bool{},
		commands: map[int]bool{},
	}
	h.config.MaxAuthTries = 3 // counted twice over, so it takes six keys, as sshd does
	h.changed = sync.NewCond(&h.mu)
	c.must(os.MkdirAll(h.Home, 0o700))
	c.must(os.MkdirAll(h.Tmp, 0o700))
	for _, key := range options.Keys {
		h.config.AddHostKey(key)
	}
	if options.Admit == nil {
		admitted, err := ssh.NewPublicKey(c.Key.Public())
		c.must(err)
		h.config.PublicKeyCallback = func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !bytes.Equal(key.Marshal(), admitted.Marshal()) {
				return nil, errors.New("not the cluster's key")
			}
			return nil, nil
		}
	}
	h.running.Go(func() { h.accept(listener) })
	c.t.Cleanup(func() {
		_ = listener.Close()
		h.stop()
	})
	return h
}

// stop gives the commands time to end by themselves, as they should once their stdin has.
func (h *Host) stop() {
	h.Down()
	kill := time.AfterFunc(5*time.Second, func() {
		for _, pid := range h.Commands() {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
	})
	defer kill.Stop()
	h.running.Wait()
}

// Cut closes its connections. As under sshd, their commands get no signal: they only lose their pipes.
func (h *Host) Cut() {
	h.mu.Lock()
	conns := slices.Collect(maps.Keys(h.conns))
	h.mu.Unlock()
	for _, c := range conns {
		_ = c.Close()
	}
}

// Down cuts its connections, and drops every new one until Up.
func (h *Host) Down() {
	h.down.Store(true)
	h.Cut()
}

// Up ends Down.
func (h *Host) Up() { h.down.Store(false) }

// Stall holds back all that its connections carry either way, their ends and new ones too, until Resume.
func (h *Host) Stall() { h.setStalled(true) }

// Resume ends Stall.
func (h *Host) Resume() { h.setStalled(false) }

func (h *Host) setStalled(stalled bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stalled = stalled
	h.changed.Broadcast()
}

// Corrupt flips a bit in the next bytes that a command prints, before SSH protects them.
func (h *Host) Corrupt() { h.corrupt.Store(true) }

// Drop closes the next n connections without a word, as a busy sshd does.
func (h *Host) Drop(n int) { h.toDrop.Store(int64(n)) }

// Logins counts the logins that have succeeded.
func (h *Host) Logins() int { return int(h.logins.Load()) }

// Dropped counts the connections that it has dropped on arrival.
func (h *Host) Dropped() int { return int(h.dropped.Load()) }

// Received counts the bytes that clients have sent.
func (h *Host) Received() int64 { return h.received.Load() }

// Connections counts those that are open.
func (h *Host) Connections() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.conns)
}

// Commands returns the process ids of the running commands. Each leads a session.
func (h *Host) Commands() []int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.commands))
}

func (h *Host) accept(listener net.Listener) {
	for {
		raw, err := listener.Accept()
		if err != nil {
			return
		}
		c := &conn{Conn: raw, host: h}
		h.mu.Lock()
		h.conns[c] = true
		h.mu.Unlock()
		full := h.options.MaxStartups > 0 && h.starting.Load() >= int64(h.options.MaxStartups)
		if h.down.Load() || full || h.toDrop.Add(-1) >= 0 {
			h.dropped.Add(1)
			_ = c.Close()
			continue
		}
		h.starting.Add(1)
		h.running.Go(func() { h.serve(c) })
	}
}

// conn is a connection that its host can stall.
type conn struct {
	net.Conn
	host *Host
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.host.received.Add(int64(n))
	c.waitOutStall()
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.waitOutStall()
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	h := c.host
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, c)
	h.changed.Broadcast()
	return c.Conn.Close()
}

func (c *conn) waitOutStall() {
	h := c.host
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.stalled && h.conns[c] {
		h.changed.Wait()
	}
}
