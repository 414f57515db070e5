package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A snippet is a fenced block of a page. What its language means:
//
//	yaml, xml  the first line is a comment that names a file; the block is written there, or must equal what is there
//	sh         run with sh -e, unless the line before is <!-- not run: REASON -->
//	text       right after a sh block, its stdout; ... in a line matches anything
//
// Any other block is an illustration, and may not name a language.
type snippet struct {
	language, body string
	line           int
	notRun         bool
	// adjacent is set if only blank lines part it from the block before.
	adjacent bool
}

func snippetsOf(t reporter, page string) []snippet {
	t.Helper()
	var snippets []snippet
	var open *snippet
	number, before := 0, ""
	for line := range strings.Lines(page) {
		number++
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case open != nil && isFence:
			snippets, open = append(snippets, *open), nil
		case open != nil:
			open.body += line
		case isFence:
			open = &snippet{language: language, line: number, notRun: strings.HasPrefix(before, "<!-- not run: "), adjacent: before == "```"}
		}
		if text := strings.TrimSpace(line); text != "" {
			before = text
		}
	}
	if open != nil {
		t.Fatalf("the block at line %d is not closed", open.line)
	}
	return snippets
}

// newCheckout is a sandbox that looks like the top of the repository after make build.
func newCheckout(t reporter) *sandbox {
	t.Helper()
	s := newSandbox(t)
	s.write("README.md", readFile(t, "../README.md"))
	for _, folder := range []string{"docs", "examples"} {
		must(t, os.CopyFS(s.path(folder), os.DirFS(filepath.Join("..", folder))))
	}
	must(t, os.Symlink(binDir, s.path("bin")))
	return s
}

func TestPages(t *testing.T) { runPages(t, false) }

// runPages runs either the pages whose commands need Python, or the others.
func runPages(t *testing.T, python bool) {
	t.Parallel()
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		pages, err := fs.Glob(os.DirFS(".."), pattern)
		must(t, err)
		for _, page := range pages {
			snippets := snippetsOf(t, readFile(t, filepath.Join("..", page)))
			if len(snippets) > 0 && slices.ContainsFunc(snippets, needsPython) == python {
				t.Run(page, func(t *testing.T) {
					t.Parallel()
					runPage(t, page, snippets)
				})
			}
		}
	}
}

func needsPython(block snippet) bool {
	return !block.notRun && block.language != "text" && block.language != "" && strings.Contains(block.body, "python3")
}

// needsHosts reports whether a block names one of the SSH hosts that a page has: node1, node2 and node3.
func needsHosts(block snippet) bool { return strings.Contains(block.body, "node") }

func runPage(t *testing.T, page string, snippets []snippet) {
	s := newCheckout(t)
	if slices.ContainsFunc(snippets, needsHosts) {
		startHosts(t, s)
		s.unset("GOMR_HOSTS")
	}
	s.mayStartClusters()
	var last *result
	for _, block := range snippets {
		ran := last
		last = nil
		switch block.language {
		case "yaml", "xml":
			match := regexp.MustCompile(`^(?:# (\S+)|<!-- (\S+) -->)\n`).FindStringSubmatch(block.body)
			if match == nil {
				t.Fatalf("%s:%d: the block does not start with a comment that names its file", page, block.line)
			}
			if name := match[1] + match[2]; exists(t, s.path(name)) {
				wantSameText(t, page+"'s copy of "+name, s.read(name), block.body)
			} else {
				s.write(name, block.body)
			}
		case "sh":
			if block.notRun {
				continue
			}
			r := s.exec("sh", "-ec", block.body)
			if r.status != 0 {
				t.Fatalf("%s:%d: exit status %d; stderr:\n%s", page, block.line, r.status, r.tail())
			}
			last = &r
		case "text":
			pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(block.body), `\.\.\.`, ".*") + "$"
			if ran != nil && block.adjacent && !regexp.MustCompile(pattern).MatchString(ran.stdout) {
				t.Errorf("%s:%d: the page shows:\n%s\nbut the commands print:\n%s\nstderr:\n%s", page, block.line, block.body, ran.stdout, ran.tail())
			}
		case "":
		default:
			t.Errorf("%s:%d: no test runs a block of %s", page, block.line, block.language)
		}
	}
}
