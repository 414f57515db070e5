package proc

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"gomr/conf"
)

const testLimit = 24 << 20

// hold is a shell command that keeps so many MiB in a variable.
func hold(mebibytes int) string {
	return fmt.Sprintf(`x=$(head -c %d /dev/zero | tr '\0' x)`, mebibytes<<20)
}

func limited(t *testing.T, script string) Spec {
	t.Helper()
	spec := shellSpec(t, script, strings.NewReader(""))
	spec.Memory = MemoryLimit{Bytes: testLimit, Setting: "the knob"}
	return spec
}

func TestAProgramPastItsMemoryIsKilled(t *testing.T) {
	for name, script := range map[string]string{
		"alone":              hold(30) + "; sleep 600",
		"together":           strings.Repeat("("+hold(5)+"; sleep 600; :) & ", 6) + "wait",
		"in another session": "setsid sh -c \"" + strings.ReplaceAll(hold(30), "$", `\$`) + "; sleep 600; :\"; :",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := limited(t, script)
			spec.IgnoreExit = true
			err := run(t.Context(), spec).err
			memory, ok := errors.AsType[*MemoryError](err)
			if !ok || memory.Used <= testLimit || err.Error() != "was killed for using more than its limit of 24 MiB of memory" {
				t.Fatalf("got %#v", err)
			}
			hints := spec.Hints(err, "", conf.Native)
			if len(hints) != 1 || !strings.HasPrefix(hints[0], "It had reached ") || !strings.HasSuffix(hints[0], "Raise the knob.") {
				t.Errorf("got %q", hints)
			}
		})
	}
}

func TestPagesSharedByForksCountOnce(t *testing.T) {
	t.Parallel()
	if o := run(t.Context(), limited(t, hold(5)+"; "+strings.Repeat("(sleep 1; :) & ", 10)+"wait; echo done")); o.err != nil || o.stdout != "done\n" {
		t.Errorf("got %+v", o)
	}
}

func TestMappedFilesDoNotCount(t *testing.T) {
	const size = 64 << 20
	family := readProcessTable().familyOf(os.Getpid())[:1]
	before := weigh(family, 1)
	file, err := os.Create(t.TempDir() + "/table")
	if err != nil {
		t.Fatal(err)
	}
	err = file.Truncate(size)
	table, mapErr := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ, syscall.MAP_SHARED|syscall.MAP_POPULATE)
	if err := errors.Join(err, mapErr, file.Close()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(table) }()
	for name, weight := range map[string]int64{
		"bound": weigh(family, 1<<50), "exact": weigh(family, 1), "old kernels": anonymousShare(readProc(family[0].Pid, "smaps")) << 10,
	} {
		if before == 0 || weight < before/2 || weight > before+size/2 {
			t.Errorf("%s: from %d to %d bytes", name, before, weight)
		}
	}
}

func TestScalesRunOnlyWhileThereIsALimit(t *testing.T) {
	running := func() bool {
		scales.mutex.Lock()
		defer scales.mutex.Unlock()
		return scales.running
	}
	run(t.Context(), limited(t, "true"))
	for running() {
		time.Sleep(10 * time.Millisecond)
	}
	if run(t.Context(), shellSpec(t, "true", strings.NewReader(""))); running() {
		t.Error("a program with no limit is weighed")
	}
}

func FuzzSmaps(f *testing.F) {
	f.Add([]byte("Pss:   8 kB\nPss_Anon: 4 kB\nAnonymous:  4 kB\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if anonymousShare(text) < 0 {
			t.Error("a negative share")
		}
	})
}
