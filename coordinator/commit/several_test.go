package commit

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/local"
)

func overwriting(path ...string) conf.Output {
	output := marked(path...)
	output.Overwrite = true
	return output
}

// publishAll gives each output one part, which holds "new".
func publishAll(t *testing.T, files dfs.FileSystem, outputs ...conf.Output) (err, removal error) {
	t.Helper()
	var all []Output
	for number, output := range outputs {
		staging, err := Plan(t.Context(), files, output, fmt.Sprint(number, "-job"))
		if err != nil {
			return err, nil
		}
		all = append(all, Output{Staging: staging})
	}
	for number := range all {
		all[number].Files = tree{"part-00000": "new"}.write(t, all[number].AttemptDir("0"))
	}
	err = Publish(t.Context(), all)
	for _, output := range all {
		removal = errors.Join(removal, output.Remove(t.Context()))
	}
	return err, removal
}

var oldOutput = tree{"out/_SUCCESS": "", "out/part-00007": "old"}

func TestOutputsShareTheirMissingParents(t *testing.T) {
	root := t.TempDir()
	must(t, errors.Join(publishAll(t, local.FileSystem{}, marked(root, "a/x"), overwriting(root, "a/y"))))
	wantTree(t, root, tree{"a/x/_SUCCESS": "", "a/x/part-00000": "new", "a/y/_SUCCESS": "", "a/y/part-00000": "new"})
}

func TestAllOutputsAppearOrNone(t *testing.T) {
	for _, noExchange := range []bool{false, true} {
		for failing := 0; ; failing++ {
			root := t.TempDir()
			oldOutput.write(t, root)
			files := &faulty{root: root, noExchange: noExchange, fails: func(number int, operation string) bool {
				return number == failing && !strings.HasSuffix(operation, "/replaced")
			}}
			err, removal := publishAll(t, files, marked(root, "first"), overwriting(root, "out"), marked(root, "last"))
			must(t, removal)
			if err != nil {
				if !errors.Is(err, errInjected) {
					t.Fatalf("%s failed, and the result is %v", files.operations[failing], err)
				}
				wantTree(t, root, oldOutput)
				continue
			}
			want := tree{}
			for _, name := range []string{"first", "out", "last"} {
				want[name+"/_SUCCESS"], want[name+"/part-00000"] = "", "new"
			}
			wantTree(t, root, want)
			if noExchange {
				failing++ // the removal's rename
			}
			if failing != len(files.operations) {
				t.Fatalf("the failure of %s went unnoticed", files.operations[failing])
			}
			revealed := slices.Index(files.operations, "rename first")
			if slices.ContainsFunc(files.operations[revealed:], func(operation string) bool { return strings.HasPrefix(operation, "sync .gomr") }) {
				t.Errorf("an output appears before all are durable: %q", files.operations)
			}
			break
		}
	}
}

func TestAnOldOutputThatCannotBePutBackIsSpared(t *testing.T) {
	for _, noExchange := range []bool{false, true} {
		root := t.TempDir()
		oldOutput.write(t, root)
		broken := false
		files := &faulty{root: root, noExchange: noExchange, fails: func(_ int, operation string) bool {
			broken = broken || operation == "sync ."
			return broken && (operation == "sync ." || strings.HasSuffix(operation, " out"))
		}}
		err, removal := publishAll(t, files, overwriting(root, "out"))
		must(t, removal)
		if !errors.Is(err, ErrStranded) || errors.Is(err, ErrNotDurable) == noExchange || !strings.Contains(err.Error(), root+"/_out.replaced-0-job") {
			t.Errorf("got %v", err)
		}
		wantTree(t, root+"/_out.replaced-0-job", tree{"_SUCCESS": "", "part-00007": "old"})
	}
}

func TestOverwriteReplacesOnlyAFinishedOutput(t *testing.T) {
	for name, test := range map[string]struct {
		make func(t *testing.T, root string)
		want error
	}{
		"no marker":          {func(t *testing.T, root string) { tree{"out/thesis": "mine"}.write(t, root) }, ErrNotAnOutput},
		"an empty folder":    {func(t *testing.T, root string) { tree{"out/": ""}.write(t, root) }, ErrNotAnOutput},
		"a file":             {func(t *testing.T, root string) { tree{"out": "mine"}.write(t, root) }, ErrNotAnOutput},
		"a folder as marker": {func(t *testing.T, root string) { tree{"out/_SUCCESS/": ""}.write(t, root) }, ErrNotAnOutput},
		"a link": {func(t *testing.T, root string) {
			elsewhere := t.TempDir()
			oldOutput.write(t, elsewhere)
			must(t, os.Symlink(elsewhere+"/out", root+"/out"))
		}, ErrLink},
	} {
		for _, when := range []string{"before", "meanwhile"} {
			t.Run(name+" "+when, func(t *testing.T) {
				root := t.TempDir()
				var before os.FileInfo
				obstruct := func() {
					must(t, os.RemoveAll(root+"/out"))
					test.make(t, root)
					before, _ = os.Lstat(root + "/out")
				}
				meanwhile := func() { t.Error("the job began") }
				if oldOutput.write(t, root); when == "before" {
					obstruct()
				} else {
					meanwhile = obstruct
				}
				err := runJob(t, local.FileSystem{}, overwriting(root, "out"), meanwhile, tree{"part-00000": "new"})
				if _, refused := errors.AsType[*PathError](err); !refused || !errors.Is(err, test.want) {
					t.Errorf("got %v", err)
				}
				if after, err := os.Lstat(root + "/out"); err != nil || !os.SameFile(before, after) {
					t.Errorf("it was replaced: %v", err)
				}
			})
		}
	}
}

func TestWhatTakesTheNameAfterTheCheckIsGivenBack(t *testing.T) {
	root := t.TempDir()
	oldOutput.write(t, root)
	files := &faulty{root: root, fails: func(_ int, operation string) bool {
		if operation == "exchange out" {
			must(t, os.RemoveAll(filepath.Join(root, "out/_SUCCESS")))
		}
		return false
	}}
	if err := runJob(t, files, overwriting(root, "out"), nil); !errors.Is(err, ErrNotAnOutput) {
		t.Errorf("got %v", err)
	}
	want := maps.Clone(oldOutput)
	delete(want, "out/_SUCCESS")
	wantTree(t, root, want)
}
