package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// recoverWith runs a recovery to which these hosts' agents come.
func (b *bench) recoverWith(terms Terms, hosts ...string) (*Recovery, error) {
	user := b.user()
	user.Tell = func(event Event) {
		if !strings.HasPrefix(event.Note, "Waiting for the agents") {
			return
		}
		for _, name := range hosts {
			b.stopAgent[name]()
			b.startAgent(name, filepath.Join(b.folder().path(recoveringFolder), credentialsFile))
		}
	}
	return Recover(b.t.Context(), b.home, b.spec, terms, user)
}

func TestRecoverNeedsEveryHostOrForce(t *testing.T) {
	b := newBench(t, 2, "a", "b", "c")
	put(t, b.dial().Files(), "/f")
	b.stop()
	b.home = t.TempDir()
	b.stopAgent["b"]()
	must(t, os.RemoveAll(filepath.Join(b.disks, "b")))
	b.list("a", "b")
	_, err := b.recoverWith(Terms{}, "a", "b")
	wantError(t, err, "from b, c, where the newest", "nothing was changed", "--force")
	done, err := b.recoverWith(Terms{Force: true}, "a", "b")
	must(t, err)
	wantEqual(t, "the files", done.Files, 1)
}

func TestAnotherClustersStoreAmongOurOwn(t *testing.T) {
	b := newBench(t, 2, "a", "b")
	put(t, b.dial().Files(), "/mine")
	other := startBench(t, 1, "c")
	put(t, other.dial().Files(), "/theirs")
	other.stop()
	other.stopAgent["c"]()
	must(t, os.Rename(filepath.Join(other.disks, "c"), filepath.Join(b.disks, "c")))
	b.startAgent("c")
	var reason string
	eventually(t, "c is refused", func() bool {
		hosts := b.status().Hosts
		reason = hosts[len(hosts)-1].Reason
		return strings.Contains(reason, "another cluster")
	})
	wantEqual(t, "the advice to recover", strings.Contains(reason, "recover"), false)

	b.stop()
	b.list("a", "b", "c")
	_, err := b.recoverWith(Terms{}, "a", "b", "c")
	wantError(t, err, "is sound")
	b.stopAgent["a"]()
	b.stopAgent["b"]()
	b.list("c")
	_, err = b.recoverWith(Terms{Force: true}, "c")
	wantError(t, err, "the stores on c are not of the cluster", "nothing was changed")
}

func TestLastWordsAreThoseOfThisStart(t *testing.T) {
	f := folder(t.TempDir())
	const earlier = "panic: long ago\n"
	must(t, os.WriteFile(f.path(logFile), []byte(earlier+"a has joined\npanic: just now\n\ngoroutine 1\n"), 0o600))
	wantEqual(t, "the words", f.lastWords(int64(len(earlier))), "\nit said: panic: just now\nits log is "+f.path(logFile))
	wantEqual(t, "no words", f.lastWords(f.logSize()), "\nits log is "+f.path(logFile))
}
