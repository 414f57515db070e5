//go:build full

package test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestPagesWithPython(t *testing.T) { runPages(t, true) }

func TestExamplePageRank(t *testing.T) {
	t.Parallel()
	s := newCheckout(t)
	links, ranks := map[string][]string{}, map[string]float64{}
	for _, line := range linesOf(s.read("examples/pagerank/links.tsv")) {
		from, to, _ := strings.Cut(line, "\t")
		links[from], ranks[from], ranks[to] = append(links[from], to), 1, 1
	}
	pages := slices.Sorted(maps.Keys(ranks))
	for range 500 {
		next := map[string]float64{}
		for _, from := range pages {
			next[from] += 0.15
			targets := links[from]
			if targets == nil {
				targets = pages
			}
			for _, to := range targets {
				next[to] += 0.85 * ranks[from] / float64(len(targets))
			}
		}
		ranks = next
	}
	slices.SortFunc(pages, func(a, b string) int { return cmp.Compare(ranks[b], ranks[a]) })
	got := linesOf(s.shell("examples/pagerank/pagerank.py examples/pagerank/links.tsv").stdout)
	if len(got) != len(pages) {
		t.Fatalf("the ranks are %q, want %v", got, ranks)
	}
	for i, line := range got {
		// Ranks are printed to four places.
		if page, rank, _ := strings.Cut(line, "\t"); page != pages[i] || math.Abs(parseFloat(t, rank)-ranks[page]) > 1e-4 {
			t.Errorf("line %d is %q, want %s with %f", i+1, line, pages[i], ranks[pages[i]])
		}
	}
}

// TestMsgpackPackages counts words with programs that use the msgpack packages
// of Python and Node, which make test-all puts on PATH and NODE_PATH.
func TestMsgpackPackages(t *testing.T) {
	t.Parallel()
	var text, want strings.Builder
	counts, first := map[string]int{}, map[string]int{}
	for i := range 3000 {
		word := strings.Repeat("é", i%13) + fmt.Sprint(i%17)
		if counts[word]++; counts[word] == 1 {
			first[word] = text.Len()
		}
		text.WriteString(word + "\n")
	}
	for _, word := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(len([]rune(a))-len([]rune(b)), cmp.Compare(a, b))
	}) {
		fmt.Fprintf(&want, "%s\t%d %d\n", word, counts[word], first[word])
	}

	const python, node = "python3 stage.py", "node stage.js"
	for name, programs := range map[string][3]string{
		"Python": {python, python, python}, "Node": {node, node, node}, "both": {python, node, python},
	} {
		mapper, combiner, reducer := programs[0]+" map", programs[1]+" sum", programs[2]+" show"
		prepare := func(t *testing.T) *sandbox {
			t.Parallel()
			s := newSandbox(t)
			s.env = append(s.env, "NODE_PATH="+os.Getenv("NODE_PATH"))
			must(t, os.CopyFS(s.dir, os.DirFS("testdata/msgpack")))
			s.write("in", text.String())
			return s
		}
		t.Run(name+"/job file", func(t *testing.T) {
			s := prepare(t)
			s.write("job.yaml", fmt.Sprintf("steps:\n- {input: in, split: 16KiB, io: msgpack, map: %s, combine: %s, reduce: %s}\n- map: cat\n",
				mapper, combiner, reducer))
			s.run("job.yaml").wantStdout(want.String())
		})
		t.Run(name+"/-io msgpack", func(t *testing.T) {
			s := prepare(t)
			s.succeeds(append(job(mapper, reducer, "-D", "fs.local.block.size=16384"), "-combiner", combiner, "-io", "msgpack")...)
			s.run("-i", "out", "--records", "msgpack", "-m", "cat").wantStdout(want.String())
		})
	}
}
