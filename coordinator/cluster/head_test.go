package cluster

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gomr/conf"
)

func TestAClientOutlastsARestart(t *testing.T) {
	b := newBench(t, 3, "a", "b")
	conn := b.dial()
	put(t, conn.Files(), "/before")
	wantEqual(t, "the copies on two hosts", b.status().Files.Replication, 2)
	credentials, err := os.ReadFile(b.folder().path(credentialsFile))
	must(t, err)
	_, err = Open(t.Context(), Config{Home: b.home, Name: "lab"})
	wantError(t, err, "running already")

	_, err = b.admin().Down(t.Context(), false)
	must(t, err)
	_, err = Dial(t.Context(), b.settings(), 0)
	if down, ok := errors.AsType[*DownError](err); !ok || !down.Stopped {
		t.Errorf("dialling a cluster that is down gave %v", err)
	}
	wantError(t, err, "gomr cluster up --cluster lab")
	eventually(t, "the client misses the head", func() bool { away, _ := conn.Away(); return away })

	b.spec = nil
	b.open()
	wantFile(t, conn.Files(), "/before")
	put(t, conn.Files(), "/after")
	again, err := os.ReadFile(b.folder().path(credentialsFile))
	must(t, err)
	wantEqual(t, "the credentials, port and all", string(again), string(credentials))
	for entry, want := range map[string]os.FileMode{"": 0o700, recordFile: 0o600, authorityFile: 0o600, credentialsFile: 0o600, logFile: 0o600} {
		info, err := os.Stat(b.folder().path(entry))
		must(t, err)
		wantEqual(t, "the mode of "+entry, info.Mode().Perm(), want)
	}
}

func TestPatienceEnds(t *testing.T) {
	b := newBench(t, 1)
	conn, err := Dial(t.Context(), b.settings(), 0)
	must(t, err)
	b.stop()
	eventually(t, "calls fail", func() bool { _, err = conn.Head(t.Context()); return err != nil })
	wantError(t, err, "lab")
	b.open()
	eventually(t, "the head is used again", func() bool { _, err := conn.Head(t.Context()); return err == nil })
	must(t, conn.Close())
}

func TestAHeadStaysWithinReach(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	f := folderOf(home, "lab")
	head, err := Open(t.Context(), Config{Home: home, Name: "lab", Spec: &conf.Cluster{Name: "lab", Start: conf.ByHand, Listen: "127.0.0.1:0", Replication: 1}})
	must(t, err)
	defer head.Release()
	ended := make(chan error)
	go func() { ended <- head.Run(t.Context()) }()
	must(t, os.Remove(f.path(credentialsFile)))
	conn, err := Dial(t.Context(), conf.Settings{Home: home}, 0)
	must(t, err)
	must(t, errors.Join(conn.Close(), os.Rename(string(f), filepath.Join(home, "moved"))))
	wantError(t, <-ended, "has been deleted or replaced")
}

func TestAHostThatIsDownStillCounts(t *testing.T) {
	b := newBench(t, 2, "a", "b")
	b.stopAgent["b"]()
	b.awaitLive(1)
	status, err := b.admin().Status(t.Context())
	must(t, err)
	wantEqual(t, "the replication", status.Files.Replication, 2)
	if host := status.Hosts[1]; host.Live() || host.Reason == "" || host.Free != nil {
		t.Errorf("b is %+v", host)
	}
}

func TestAChangedFile(t *testing.T) {
	b := newBench(t, 2, "a", "b")
	put(t, b.dial().Files(), "/f")
	b.list("a", "b", "empty")
	_, err := b.up()
	must(t, err)
	b.startAgent("empty")
	b.awaitLive(3)
	b.startAgent("guest")
	b.awaitLive(4)

	b.list("a", "never")
	b.spec.Replication = 1
	status, err := b.up()
	must(t, err)
	wantEqual(t, "the hosts", namesIn(status), "a,b,guest,never")
	wantEqual(t, "the replication", status.Files.Replication, 1)
	b.awaitHeard("b is not in the file, but may hold data")
	b.awaitHeard("empty is not in the file and held no data")

	b.list("a", "b")
	status, err = b.up()
	must(t, err)
	wantEqual(t, "the hosts", namesIn(status), "a,b,guest")

	b.spec.Hosts[0].Data = []string{"/elsewhere"}
	_, err = b.up()
	wantError(t, err, "a may hold data in its default data folder", "gomr cluster remove a")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b.list("a", "b")
	b.spec.Listen = taken.Addr().String()
	_, err = b.up()
	wantError(t, err, "cannot listen on "+b.spec.Listen, "in use")
	must(t, taken.Close())
	status, err = b.up()
	must(t, err)
	wantEqual(t, "the addresses", strings.Join(status.Head.Addresses, " "), b.spec.Listen)
	wantFile(t, b.dial().Files(), "/f")
}

func TestRemove(t *testing.T) {
	b := newBench(t, 2, "a", "b", "c")
	files, admin := b.dial().Files(), b.admin()
	put(t, files, "/f")
	remove := func(host string, accepts Removal) error {
		_, err := admin.Remove(t.Context(), host, accepts, b.user())
		return err
	}
	wantError(t, remove("d", Removal{}), "has no host d")
	_, err := admin.Remove(t.Context(), "a", Removal{FewerCopies: true}, b.user(), "b", "c")
	wantError(t, err, "with no host")
	_, err = admin.Remove(t.Context(), "a", Removal{}, b.user(), "d")
	wantError(t, err, "has no host d")
	wantEqual(t, "the hosts", namesIn(b.status()), "a,b,c")
	must(t, remove("c", Removal{}))
	b.awaitHeard("c was removed from the cluster; to let it in again")
	wantEqual(t, "the chunks short of copies", b.status().Files.Short, 0)
	wantError(t, remove("b", Removal{}), "b cannot be drained", "--fewer-copies")
	must(t, remove("b", Removal{FewerCopies: true}))
	wantError(t, remove("a", Removal{LoseData: true}), "with no host")
	wantFile(t, files, "/f")

	put(t, files, "/only-on-a")
	_, err = admin.Add(t.Context(), []string{"c"}, nil, conf.Launcher{}, b.user())
	must(t, err)
	b.startAgent("c")
	b.awaitLive(2)
	wantEqual(t, "the replication", b.status().Files.Replication, 2)
	b.stopAgent["a"]()
	eventually(t, "a's store is missed", func() bool { return !b.head.stores()["a"].Live })
	wantError(t, remove("a", Removal{}), "a is down", "--lose-data")
	must(t, remove("a", Removal{LoseData: true}))
	wantEqual(t, "the hosts", namesIn(b.status()), "c")
}

func TestADeadHostWithNoOnlyCopyCanGo(t *testing.T) {
	b := newBench(t, 2, "a", "b")
	files := b.dial().Files()
	put(t, files, "/f")
	b.stopAgent["b"]()
	eventually(t, "b's store is missed", func() bool { return !b.head.stores()["b"].Live })
	_, err := b.admin().Remove(t.Context(), "b", Removal{}, b.user())
	must(t, err)
	wantFile(t, files, "/f")
	put(t, files, "/g")
}

func TestRecover(t *testing.T) {
	b := newBench(t, 2, "a", "b")
	put(t, b.dial().Files(), "/f")
	_, err := Recover(t.Context(), b.home, b.spec, Terms{}, b.user())
	wantError(t, err, "is running")
	restartAgents := func(credentials ...string) {
		for name, stop := range b.stopAgent {
			stop()
			b.startAgent(name, credentials...)
		}
	}
	recoverLab := func() (done *Recovery, err error) {
		user := b.user()
		user.Tell = func(event Event) {
			if strings.HasPrefix(event.Note, "Waiting for the agents") {
				restartAgents(filepath.Join(b.folder().path(recoveringFolder), credentialsFile))
			}
		}
		return Recover(t.Context(), b.home, b.spec, Terms{}, user)
	}
	b.stop()
	_, err = recoverLab()
	wantError(t, err, "is sound", "nothing was changed")

	// A new head is first started by mistake.
	oldHome := b.home
	b.home = t.TempDir()
	b.open()
	restartAgents()
	eventually(t, "the head names the way out", func() bool { return strings.Contains(b.status().Hosts[1].Reason, "gomr cluster recover") })
	done, err := recoverLab()
	must(t, err)
	wantEqual(t, "the files", done.Files, 1)
	wantEqual(t, "the mistaken state is kept", folder(done.Aside).has(recordFile), true)
	b.open()
	restartAgents()
	wantFile(t, b.dial().Files(), "/f")

	b.stop()
	b.home = oldHome
	b.open()
	restartAgents()
	eventually(t, "the old head knows that it is old", func() bool { return strings.Contains(b.status().Files.Problem, "gomr cluster recover") })
}

func TestTheLogIsBounded(t *testing.T) {
	f := folder(t.TempDir())
	file, err := f.openLog()
	must(t, err)
	defer func() { _ = file.Close() }()
	log := journal{file: file}
	for range 9 {
		log.printf("%s", strings.Repeat("x", maxLog/4))
	}
	log.printf("a\nb\x1b")
	for _, entry := range []string{logFile + ".1", logFile} {
		text, err := os.ReadFile(f.path(entry))
		must(t, err)
		if len(text) > maxLog || len(text) < maxLog/2 || entry == logFile && !strings.HasSuffix(string(text), ` "a\nb\x1b"`+"\n") {
			t.Errorf("%s has %d bytes, and ends in %q", entry, len(text), text[len(text)-20:])
		}
	}
}

func TestAHeadThatGoesBeforeItAnswersHasAWayOut(t *testing.T) {
	b := newBench(t, 1)
	e, err := targetIn(b.folder()).enter(t.Context())
	must(t, err)
	b.stop()
	_, err = e.pipe(t.Context(), callLink, ownGreeting())
	wantError(t, err, "lab has gone", "`gomr cluster up --cluster lab`")
}
