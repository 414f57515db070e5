package conf

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var testEnviron = []string{"HOME=/home/ann", "USER=ann", "SITE=north", "BLANK="}

const testWorkDir = "gomr:///user/ann"

// folder makes a starting folder from names and contents.
func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// words cuts a test's command line at spaces. In a word, ␣ is a space and ~ is
// Hadoop's mapred package; the word IO is an input and an output.
func words(line string) []string {
	var args []string
	for word := range strings.FieldsSeq(line) {
		if word == "IO" {
			args = append(args, "-input", "in", "-output", "out")
		} else {
			args = append(args, strings.NewReplacer("␣", " ", "~", mapred, "∅", "").Replace(word))
		}
	}
	return args
}

func parse(t *testing.T, dir, line string) *StreamingCommand {
	t.Helper()
	command, err := ParseStreaming(words(line), dir, testEnviron)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return command
}

func wantError(t *testing.T, dir, line, want string) {
	t.Helper()
	_, err := ParseStreaming(words(line), dir, testEnviron)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s:\n got error %v\nwant one with %s", line, err, want)
	}
}

func wantWarning(t *testing.T, command *StreamingCommand, want string) {
	t.Helper()
	if !slices.ContainsFunc(command.Warnings, func(w string) bool { return strings.Contains(w, want) }) {
		t.Errorf("got warnings %q, want one with %s", command.Warnings, want)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// variable returns a value from a NAME=VALUE list, or "unset".
func variable(list []string, name string) string {
	if value, ok := (origin{environ: list}).getenv(name); ok {
		return value
	}
	return "unset"
}
