package cluster

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gomr/agent"
	"gomr/conf"
	"gomr/dfs"
)

// bench is a cluster called lab within the test's process, whose agents are started by hand.
type bench struct {
	t    *testing.T
	home string
	// disks holds the hosts' folders.
	disks string
	spec  *conf.Cluster
	head  *Head
	// stop ends the head, and stopAgent each host's agent.
	stop      func()
	stopAgent map[string]func()

	mu    sync.Mutex
	heard strings.Builder // what users and agents have been told
}

func newBench(t *testing.T, replication int, hosts ...string) *bench {
	t.Helper()
	t.Parallel()
	return startBench(t, replication, hosts...)
}

func startBench(t *testing.T, replication int, hosts ...string) *bench {
	t.Helper()
	b := &bench{t: t, home: t.TempDir(), disks: t.TempDir(), stopAgent: map[string]func(){}}
	b.spec = &conf.Cluster{
		Name: "lab", Start: conf.ByHand, Listen: "127.0.0.1:0", Replication: replication, ChunkSize: 64 << 10,
		Common: conf.HostSettings{Network: "127.0.0.0/8"},
	}
	b.list(hosts...)
	b.open()
	for _, host := range hosts {
		b.startAgent(host)
	}
	b.awaitLive(len(hosts))
	return b
}

// list replaces the hosts of the cluster file.
func (b *bench) list(hosts ...string) {
	spec := *b.spec
	spec.Hosts = nil
	for _, name := range hosts {
		spec.Hosts = append(spec.Hosts, conf.Host{Name: name, HostSettings: spec.Common})
	}
	b.spec = &spec
}

func (b *bench) folder() folder { return folderOf(b.home, "lab") }

func (b *bench) settings() conf.Settings { return conf.Settings{Home: b.home} }

func (b *bench) open() {
	b.t.Helper()
	head, err := Open(b.t.Context(), Config{Home: b.home, Name: "lab", Spec: b.spec})
	must(b.t, err)
	b.head, b.stop = head, background(b.t, func(ctx context.Context) {
		if err := head.Run(ctx); err != nil {
			b.t.Errorf("the head ended with: %v", err)
		}
		head.Release()
	})
}

// background runs work until stop, or the test's end.
func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		done.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// startAgent has a host's agent dial with the credentials of the head, or with others.
func (b *bench) startAgent(name string, credentials ...string) {
	settings := conf.Settings{Cluster: append(credentials, b.folder().path(credentialsFile))[0]}
	host := conf.Host{Name: name, HostSettings: conf.HostSettings{
		Slots: 1, Scratch: filepath.Join(b.disks, name, "scratch"), Data: []string{filepath.Join(b.disks, name, "data")},
	}}
	b.stopAgent[name] = background(b.t, func(ctx context.Context) {
		err := Attend(ctx, settings, host, b.hear, func(ctx context.Context, link io.ReadWriteCloser) error {
			return agent.Serve(ctx, link, conf.Settings{}, true, nil)
		})
		if err != nil {
			b.hear(err.Error())
		}
	})
}

func (b *bench) hear(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.heard.WriteString(line + "\n")
}

func (b *bench) awaitHeard(text string) {
	b.t.Helper()
	eventually(b.t, "someone is told "+text, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return strings.Contains(b.heard.String(), text)
	})
}

func (b *bench) user() User { return User{Tell: func(event Event) { b.hear(event.Note) }} }

func (b *bench) admin() *Admin {
	b.t.Helper()
	admin, err := Manage(b.t.Context(), b.settings())
	must(b.t, err)
	b.t.Cleanup(admin.Close)
	return admin
}

func (b *bench) up() (*Status, error) { return Up(b.t.Context(), b.home, "lab", b.spec, b.user()) }

func (b *bench) status() *Status { return b.head.status(b.t.Context()) }

func (b *bench) awaitLive(hosts int) {
	b.t.Helper()
	eventually(b.t, "the hosts are as wanted", func() bool {
		live, _ := b.status().LiveHosts()
		return live == hosts
	})
}

func (b *bench) dial() *Conn {
	b.t.Helper()
	conn, err := Dial(b.t.Context(), b.settings(), time.Minute)
	must(b.t, err)
	b.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// content fills three chunks.
func content(path string) string { return strings.Repeat(path, 150_000/len(path)) }

func put(t *testing.T, files dfs.FileSystem, path string) {
	t.Helper()
	w, err := files.Create(t.Context(), path)
	must(t, err)
	defer w.Discard()
	_, err = io.WriteString(w, content(path))
	must(t, errors.Join(err, w.Commit()))
}

func wantFile(t *testing.T, files dfs.FileSystem, path string) {
	t.Helper()
	file, err := files.Open(t.Context(), path)
	must(t, err)
	defer func() { _ = file.Close() }()
	got, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
	must(t, err)
	if string(got) != content(path) {
		t.Errorf("%s has %d bytes that are not those that were written", path, len(got))
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for due := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(due) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func namesIn(s *Status) string {
	var names []string
	for _, host := range s.Hosts {
		names = append(names, host.Name)
	}
	return strings.Join(names, ",")
}
