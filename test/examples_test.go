package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// countTable is what sum.awk prints.
func countTable(counts map[string]int) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%s\t%d\n", key, counts[key])
	}
	return text.String()
}

func countWords(text string) (counts map[string]int, total int) {
	counts = map[string]int{}
	for _, word := range regexp.MustCompile(`[a-zA-Z]+`).FindAllString(text, -1) {
		counts[strings.ToLower(word)]++
		total++
	}
	return counts, total
}

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func parseFloat(t reporter, text string) float64 {
	t.Helper()
	number, err := strconv.ParseFloat(text, 64)
	must(t, err)
	return number
}

func TestExampleWordCount(t *testing.T) {
	t.Parallel()
	s := newCheckout(t)
	own, _ := countWords(s.read("examples/wordcount/river.txt"))
	other, _ := countWords(s.read("README.md"))
	for _, file := range []string{"examples/wordcount/job.yaml", "examples/wordcount/job.xml"} {
		s.run(file).wantStdout(countTable(own))
		s.run(file, "text="+s.path("README.md")).wantStdout(countTable(other))
	}
}

// The sessions are made first, and the logs from them.
func TestExampleSessions(t *testing.T) {
	t.Parallel()
	s := newCheckout(t)
	random := rand.New(rand.NewPCG(1, 2))
	users, want := "id,country,name\r\n", ""
	var visits []string
	for number := range 40 {
		user, country := fmt.Sprintf("u%02d", number), "unknown"
		if number%5 != 0 {
			country = fmt.Sprint("country ", number%7)
			users += user + "," + country + ",\"two\r\nu00,lines\"\r\n"
		}
		now := random.IntN(1000)
		for range random.IntN(4) {
			now += 61 + random.IntN(5000)
			start, pages := now, 1+random.IntN(5)
			for page := range pages {
				now += min(page, 1) * random.IntN(61)
				visits = append(visits, fmt.Sprintf("%s\t%d\t/\n", user, now))
			}
			want += fmt.Sprintf("%s\t%s\t%d\t%d\t%d\n", country, user, start, now-start, pages)
		}
	}
	random.Shuffle(len(visits), func(i, j int) { visits[i], visits[j] = visits[j], visits[i] })
	s.write("users.csv", users)
	s.write("logs/a", strings.Join(visits[:50], ""))
	s.write("logs/b", strings.Join(visits[50:], ""))
	s.run("examples/sessions/job.yaml", "users="+s.path("users.csv"), "logs="+s.path("logs"), "gap=60").wantStdout(want)
}

func TestExampleTfIdf(t *testing.T) {
	t.Parallel()
	s := newCheckout(t)
	paths, err := filepath.Glob(s.path("examples/tfidf/texts/*"))
	must(t, err)
	holders := map[string]float64{}
	for _, path := range paths {
		counts, _ := countWords(readFile(t, path))
		for word := range counts {
			holders[word]++
		}
	}
	var want strings.Builder
	for _, path := range paths {
		counts, total := countWords(readFile(t, path))
		score := func(word string) float64 {
			return float64(counts[word]) / float64(total) * math.Log(float64(len(paths))/holders[word])
		}
		for _, word := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(cmp.Compare(score(b), score(a)), cmp.Compare(a, b))
		}) {
			fmt.Fprintf(&want, "%s\t%s\t%.6f\n", word, path, score(word))
		}
	}
	s.run("examples/tfidf/job.yaml").wantStdout(want.String())
}

func TestExampleKmers(t *testing.T) {
	t.Parallel()
	s := newCheckout(t)
	complement := strings.NewReplacer("A", "T", "C", "G", "G", "C", "T", "A")
	for _, k := range []int{4, 21} {
		counts := map[string]int{}
		for read := range slices.Chunk(linesOf(s.read("examples/kmers/reads.fq")), 4) {
			for bases := read[1]; len(bases) >= k; bases = bases[1:] {
				if kmer := bases[:k]; !strings.Contains(kmer, "N") {
					other := []byte(complement.Replace(kmer))
					slices.Reverse(other)
					counts[min(kmer, string(other))]++
				}
			}
		}
		s.run("examples/kmers/job.yaml", fmt.Sprint("k=", k)).wantStdout(countTable(counts))
	}
}

func TestExampleSort(t *testing.T) {
	t.Parallel()
	s := newCheckout(t)
	rows := linesOf(s.read("examples/sort/readings.tsv"))
	reading := func(row string) float64 { return parseFloat(t, strings.Split(row, "\t")[1]) }
	slices.SortFunc(rows, func(a, b string) int { return cmp.Or(cmp.Compare(reading(b), reading(a)), cmp.Compare(a, b)) })
	s.run("examples/sort/job.yaml", "out="+s.path("out"))
	s.wantOutput(strings.Join(rows, "\n") + "\n")
	if parts := s.parts("out"); len(parts) != 4 || slices.Contains(parts, "") {
		t.Errorf("the parts are %q, want four with rows in each", parts)
	}
}

func TestExampleGoMapper(t *testing.T) {
	t.Parallel()
	s := newCheckout(t)
	served, malformed := map[string]int{}, int64(0)
	for _, line := range linesOf(s.read("examples/gomapper/requests.jsonl")) {
		var request map[string]any
		if json.Unmarshal([]byte(line), &request) != nil {
			malformed++
		} else if request["status"] == 200.0 {
			served[request["path"].(string)] += int(request["bytes"].(float64))
		}
	}
	s.exec("go", "build", "-C", "examples/gomapper").wantStatus(0)
	s.run("examples/gomapper/job.yaml", "--summary", "summary.json").wantStdout(countTable(served))
	wantEqual(t, "malformed lines", malformed, s.summary().Steps[0].Counters["traffic"]["malformed lines"])
}
