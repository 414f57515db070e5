package test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A row is a line of a key, a number and a serial number that shows input order.
type row struct {
	key    string
	number int
	line   string
}

type rowOrder struct {
	fields string
	// grouped rows share a part if their keys are equal. Ranged parts are in total order.
	grouped, ranged bool
	compare         func(a, b row) int
}

func byKey(a, b row) int { return cmp.Compare(a.key, b.key) }

func byKeyThenLargest(a, b row) int { return cmp.Or(byKey(a, b), cmp.Compare(b.number, a.number)) }

var rowOrders = []rowOrder{
	{"group_by: 1", true, false, byKey},
	{"reduce: cat\npartition: range", true, true, byKey},
	{"group_by: 1\nsort_by: [2 numeric desc]\nreduce: cat", true, false, byKeyThenLargest},
	{"group_by: 1\nsort_by: [2 numeric desc]\npartition: range", true, true, byKeyThenLargest},
	{"sort_by: [2 numeric, 1 desc]", false, true, func(a, b row) int { return cmp.Or(cmp.Compare(a.number, b.number), byKey(b, a)) }},
}

func randomRows(seed uint64, count, keys int) []row {
	random := rand.New(rand.NewPCG(seed, 0))
	rows := make([]row, count)
	for i := range rows {
		n := random.IntN(keys)
		key, number := []string{"", "é", "a long prefix that many keys share "}[n%3]+strings.Repeat(fmt.Sprint(n), n%4), random.IntN(200)-100
		rows[i] = row{key, number, fmt.Sprintf("%s\t%d\t%d\n", key, number, i)}
	}
	return rows
}

func joinRows(rows []row) string {
	var text strings.Builder
	for _, r := range rows {
		text.WriteString(r.line)
	}
	return text.String()
}

// partsOfRows runs a job, and checks it against the model: a stable sort, dealt
// to parts by key. Which part a key goes to is left to gomr.
func partsOfRows(t reporter, rows []row, order rowOrder, fields, input string, settings ...string) []string {
	t.Helper()
	s := newSandbox(t)
	s.write(input, compress(t, input, joinRows(rows)))
	s.write("job.yaml", fmt.Sprintf("input: %s\noutput: out\n%s\n%s\n", input, order.fields, fields))
	s.run(append(settings, "job.yaml")...)
	parts := s.parts("out")

	sorted := slices.Clone(rows)
	slices.SortStableFunc(sorted, order.compare)
	if order.ranged {
		s.wantOutput(joinRows(sorted))
	}
	if order.grouped {
		partOf := map[string]int{}
		for number, part := range parts {
			for line := range strings.Lines(part) {
				key, _, _ := strings.Cut(line, "\t")
				partOf[key] = number
			}
		}
		dealt := make([][]row, len(parts))
		for _, r := range sorted {
			dealt[partOf[r.key]] = append(dealt[partOf[r.key]], r)
		}
		for number, part := range parts {
			wantSameText(t, fmt.Sprint("part ", number), joinRows(dealt[number]), part)
		}
	}
	return parts
}

func wantSameParts(t reporter, want, got []string) {
	t.Helper()
	const between = "(the next part)\n"
	wantSameText(t, "the parts", strings.Join(want, between), strings.Join(got, between))
}

func TestTuningNeverChangesAJobFilesParts(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		rows := randomRows(rapid.Uint64().Draw(t, "seed"), oneOf(t, "rows", 1500, 40, 1, 0), oneOf(t, "keys", 1000, 7, 1))
		order := rowOrders[rapid.IntRange(0, len(rowOrders)-1).Draw(t, "order")]
		fields := "reducers: " + oneOf(t, "reducers", "3", "2", "1", "auto") + oneOf(t, "map", "", "\nmap: cat")
		plain := partsOfRows(t, rows, order, fields, "in", "--slots=1")
		fields += "\nsplit: " + oneOf(t, "split", "3KiB", "10KiB", "file", "pack")
		input := oneOf(t, "input", "in", "in.gz")
		if order.ranged {
			// Its cuts follow the splits, and partsOfRows checks the parts together against the model.
			plain = partsOfRows(t, rows, order, fields, input, "--slots=1")
		}
		tuned := partsOfRows(t, rows, order, fields, input, "--slots="+oneOf(t, "slots", "1", "2", "5"), "--memory="+oneOf(t, "memory", "16MiB", "1GiB"))
		wantSameParts(t, plain, tuned)
	})
}

func TestSpillsNeverChangeAJobFilesParts(t *testing.T) {
	t.Parallel()
	rows := randomRows(1, 250_000, 50_000)
	order := rowOrders[3]
	roomy := partsOfRows(t, rows, order, "reducers: 3\nsplit: file", "in", "--slots=1", "--memory=1GiB")
	wantSameParts(t, roomy, partsOfRows(t, rows, order, "reducers: 3\nsplit: file", "in", "--slots=3", "--memory=16MiB"))
}

func TestOneLargeGzipIsDealtAlikeOnAnySlots(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const lines = 5_000_000
	s.write("in.gz", compress(t, "in.gz", numbers(lines)))
	// Each mapper tells where its split starts and ends.
	onSlots := func(slots string) string {
		return s.run("-i", "in.gz", "-m", "sed -n '1p;$p'", "--slots", slots).stdout
	}
	ends := onSlots("1")
	wantSameText(t, "the splits on 3 slots", ends, onSlots("3"))
	if len(linesOf(ends)) < 4 {
		t.Errorf("one mapper read it all: %q", ends)
	}
	s.run("-i", "in.gz", "-m", "cat", "--slots", "3").wantStdout(numbers(lines))
}
