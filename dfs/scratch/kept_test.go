package scratch

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func openKept(t *testing.T, parent, name string) *Kept {
	t.Helper()
	kept, err := OpenKept(parent, name)
	check(t, err)
	return kept
}

func wantKept(t *testing.T, parent string, kept ...*Kept) {
	t.Helper()
	var want []string
	for _, each := range kept {
		want = append(want, each.Path)
	}
	if got := AnyFamily.List(parent); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the folders are %q; want %q", got, want)
	}
}

func TestAKeptStoreIsFoundByItsNameAndHasOneUser(t *testing.T) {
	const name = "../a name"
	parent := filepath.Join(t.TempDir(), "new")
	first := openKept(t, parent, name)
	check(t, os.WriteFile(filepath.Join(first.ChunkDir(), "X"), nil, 0o600), first.Close(false))

	other, again := openKept(t, parent, "another"), openKept(t, parent, name)
	beside := openKept(t, parent, name)
	if !slices.Equal(names(t, again.ChunkDir()), []string{"X"}) || len(names(t, other.ChunkDir()))+len(names(t, beside.ChunkDir())) > 0 {
		t.Errorf("got %s, %s and %s after %s", other.Path, again.Path, beside.Path, first.Path)
	}
	run := mustCreate(t, parent)
	check(t, other.Close(false), beside.Close(true))
	run.Sweep()
	wantKept(t, parent, first, other)
	SweepKept(parent, time.Now().AddDate(1, 0, 0))
	wantKept(t, parent, again)
	check(t, again.Close(true), run.Remove())
	wantKept(t, parent)
}

func TestSweepKept(t *testing.T) {
	const mib = 1 << 20
	parent, now := t.TempDir(), time.Now()
	fail, kill := func(k *Kept) error { return k.Close(false) }, func(k *Kept) error { return k.release() }
	leave := func(age time.Duration, size int64, end func(*Kept) error) *Kept {
		name := age.String()
		check(t, openKept(t, parent, name).Close(false)) // its size from then is forgotten
		k := openKept(t, parent, name)
		large := filepath.Join(k.ChunkDir(), "large")
		check(t, os.WriteFile(large, nil, 0o600), os.Truncate(large, size), end(k), os.Chtimes(k.lock.Name(), now, now.Add(-age)))
		return k
	}
	hugeAndNew := leave(graceTime-time.Minute, 11*mib, fail)
	leave(graceTime+time.Minute, 11*mib, fail)
	second, third := leave(2*time.Hour, 4*mib, kill), leave(3*time.Hour, 4*mib, fail)
	leave(4*time.Hour, 4*mib, kill)
	small := leave(maxAge-time.Minute, 0, fail)
	leave(maxAge+time.Minute, 0, fail)

	sweepKept(parent, now, 10*mib)
	wantKept(t, parent, hugeAndNew, second, third, small)
	SweepKept(parent, now.Add(maxAge))
	wantKept(t, parent)
}
