package proc

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestSetupIsRunWithoutItsCommand(t *testing.T) {
	const venv = `mkdir v; cp good v/tool; cp orphan v/old; echo 'PATH=$PWD/v:$PATH; fn() { cat; }; alias al=cat' > activate; . ./activate`
	for _, c := range []struct{ setup, command, want string }{
		{venv, "tool | fn | good2 || true", ""},
		{venv, "tool | fn | al", ""},
		{venv, "tool | absent", "absent was not found in PATH (DIR/v:DIR/bin:"},
		{venv, "old", "the interpreter /no/such/python, which the #! line of v/old names, was not found"},
		{"mkdir d; cp good d/made; cd d", "./made", ""},
		{"mkdir d; cd d", "./good", "there is no program ./good"},
		{"set -eu; trap 'echo bye' EXIT; echo chatter; grep -q x /dev/null", "cat", ""},
		{"# nothing", "cat", ""},
		{"true; ./crash", "cat", "`./crash` 0/0 exited with status 4 in setup"},
		{". ./absent", "cat", "in setup"},
		{"exit 0", "cat", "ended the shell in setup"},
		{"sleep 600", "cat", "timed out"},
	} {
		spec := scriptSpec(t, c.command+"; : > ran", c.setup)
		spec.Stderr = func([]byte) {}
		if c.want == "timed out" {
			spec.Timeout = 200 * time.Millisecond
		}
		after, err := RunSetup(t.Context(), spec, []Command{spec.Command})
		if err == nil {
			err = after.Check(&spec.Command)
		}
		if got := strings.ReplaceAll(describe(err), spec.Dir, "DIR"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s, then %s: got %q, want %q", c.setup, c.command, got, c.want)
		}
		if _, err := os.Stat(spec.Dir + "/ran"); err == nil {
			t.Errorf("%s: the command ran", c.setup)
		}
	}
}
