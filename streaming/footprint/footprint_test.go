package footprint

import (
	"os"
	"testing"

	"gomr/conf"
)

func TestCodeMentionsAFileByItsFolder(t *testing.T) {
	for code, want := range map[string]bool{
		"cat data/*": true, "cat ./data/in/$x": true, `listdir("data")`: true, "grep -r x data/": true, "cat data/in/a?.sh": true,
		"cat data/b.txt": false, "metadata/*": false, "data.read()": false,
	} {
		if got := mentions([]byte(code), "data/in/a1.sh", true); got != want {
			t.Errorf("%s: %v", code, got)
		}
	}
}

func TestWhatOnlyLooksLikeAFolderIsNotListed(t *testing.T) {
	for _, text := range []string{
		"awk /usr/", "awk -F / '/[a-z]*/'", "cut -d / -f2", "tr / _", "sed -n '/.*/p'", "grep -v /usr", "sed -e /usr/", "cut -d '~'",
		"sort -T /tmp", "TMPDIR=/tmp sort", "mktemp -p /tmp", "ls /proc /sys/* /dev", "ls $PWD", "cat >/tmp/*",
	} {
		stage := conf.Stage{Kind: conf.Command, Script: &conf.Script{Text: text}}
		parts, tooLarge := newTrees(nil).partsOf(readCommands(&conf.Step{}, []*conf.Stage{&stage}, os.Environ()).places)
		if len(parts) > 0 || tooLarge != "" {
			t.Errorf("%s: %v %s", text, parts, tooLarge)
		}
	}
}

func TestMentions(t *testing.T) {
	for _, c := range []struct {
		file, content, name string
		want                bool
	}{
		{"m.py", "from lib import (\n  count,\n)", "lib/count.py", true},
		{"m.js", "require('./count')", "count.js", true},
		{"m.py", `glob("*.txt")`, "stop.txt", true},
		{"m.awk", `@include "sum"`, "sum.awk", true},
		{"m.go", "//go:embed stop.txt", "stop.txt", true},
		{"m", "\x7fELF\x00xstop.txtx", "stop.txt", true},
		{"m.py", "line.count(' '); recount = counts", "count.py", false},
		{"m.py", "  # the input of count.py", "count.py", false},
		{"m.awk", "{ sum += $1 }", "sum.awk", false},
		{"words.txt", "count\n", "count.py", false},
		{"README.md", "run count.py", "count.py", false},
	} {
		if got := len(Mentioned(c.file, []byte(c.content), []string{c.name})) > 0; got != c.want {
			t.Errorf("%s with %q mentions %s: %v", c.file, c.content, c.name, got)
		}
	}
}
