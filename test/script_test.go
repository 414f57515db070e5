package test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs the scenarios in testdata/script. Besides testscript's own
// commands they have:
//
//	fails STATUS ARG...  gomr-streaming exits with STATUS, and leaves the folder as it was
//	crlf FILE            gives a file Windows line ends
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			state := t.TempDir()
			host, err := os.Hostname()
			env.Setenv("HOST", host)
			env.Setenv("LC_ALL", "C")
			env.Setenv("GOMR_HOME", filepath.Join(state, "home"))
			env.Setenv("SIGNALS", state)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"fails": failsCommand, "crlf": crlfCommand},
	})
}

func failsCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: fails STATUS ARG...")
	}
	names := func() []string {
		names, err := filepath.Glob(ts.MkAbs("*"))
		ts.Check(err)
		return names
	}
	before := names()
	err := ts.Exec("gomr-streaming", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("gomr-streaming ended with %v, want exit status %s", err, args[0])
	}
	if after := names(); !slices.Equal(before, after) {
		ts.Fatalf("the folder held %q, and now holds %q", before, after)
	}
}

func crlfCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: crlf FILE")
	}
	text := strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
}
