package test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// model is the reference: Hadoop's partition, then a stable sort by key.
func model(lines []string, s shape) []string {
	parts := make([][]record, max(s.Reducers, 1))
	for _, line := range lines {
		r := s.parse(line)
		part := int(s.hash(r)&0x7fffffff) % len(parts)
		parts[part] = append(parts[part], r)
	}
	var texts []string
	for _, part := range parts {
		if s.Reducers > 0 {
			slices.SortStableFunc(part, s.compare)
		}
		texts = append(texts, s.reduce(part))
	}
	return texts
}

// A shape is all that may change a job's result. The mapper is cat.
type shape struct {
	Reducers int
	// SortBy, unless empty, holds comparator options for a key of a word and a
	// number, and the word alone picks the partition.
	SortBy string
	// Uniq has uniq as the reducer in place of cat. Either is its own combiner.
	Uniq bool
}

type record struct {
	key, value, word string
	number           int
}

var fieldOrders = map[string]func(a, b record) int{
	"-k1,1 -k2,2n": func(a, b record) int { return cmp.Or(cmp.Compare(a.word, b.word), cmp.Compare(a.number, b.number)) },
	"-k2,2nr":      func(a, b record) int { return cmp.Compare(b.number, a.number) },
	"-k1,1r":       func(a, b record) int { return cmp.Compare(b.word, a.word) },
}

func (s shape) parse(line string) record {
	word, rest, _ := strings.Cut(line, "\t")
	if s.SortBy == "" {
		return record{key: word, value: rest, word: word}
	}
	digits, value, _ := strings.Cut(rest, "\t")
	number, _ := strconv.Atoi(digits)
	return record{key: word + "\t" + digits, value: value, word: word, number: number}
}

func (s shape) hash(r record) int32 {
	var h int32
	if s.SortBy == "" {
		h = 1
	}
	for _, b := range []byte(r.word) {
		h = 31*h + int32(int8(b))
	}
	return h
}

func (s shape) compare(a, b record) int {
	if s.SortBy == "" {
		return strings.Compare(a.key, b.key)
	}
	return cmp.Or(fieldOrders[s.SortBy](a, b), strings.Compare(a.key, b.key))
}

func (s shape) reduce(records []record) string {
	if s.Uniq && s.Reducers > 0 {
		records = slices.Compact(records)
	}
	var text strings.Builder
	for _, r := range records {
		text.WriteString(r.key + "\t" + r.value + "\n")
	}
	return text.String()
}

// A tuning is all that must not change a job's result. Zero values are left to gomr.
type tuning struct {
	Splits, SortMB, SortFactor, Slots int
	Memory                            string
	InputSuffix, OutputSuffix         string
	Combine                           bool
}

func commandLine(s shape, tune tuning, inputSize int) []string {
	args := compressOutput(tune.OutputSuffix)
	define := func(name string, value any) { args = append(args, "-D", fmt.Sprint(name, "=", value)) }
	if tune.Splits > 0 {
		define("fs.local.block.size", inputSize/tune.Splits+1)
	}
	if tune.SortMB > 0 {
		define("mapreduce.task.io.sort.mb", tune.SortMB)
	}
	if tune.SortFactor > 0 {
		define("mapreduce.task.io.sort.factor", tune.SortFactor)
	}
	if s.SortBy != "" {
		define("stream.num.map.output.key.fields", 2)
		define("mapreduce.partition.keypartitioner.options", "-k1,1")
		define("mapreduce.partition.keycomparator.options", s.SortBy)
		define("mapreduce.job.output.key.comparator.class", "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator")
		args = append(args, "-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner")
	}
	if tune.Slots > 0 {
		args = append(args, "--slots", strconv.Itoa(tune.Slots))
	}
	if tune.Memory != "" {
		args = append(args, "--memory", tune.Memory)
	}
	reducer := "cat"
	if s.Uniq {
		reducer = "uniq"
	}
	if tune.Combine {
		args = append(args, "-combiner", reducer)
	}
	return job("cat", reducer, append(args, "-numReduceTasks", strconv.Itoa(s.Reducers))...)
}

// A corpus describes input files. Its text follows from its fields.
type corpus struct {
	Seed                uint64
	Files, Lines, Words int
	// LongLine is the size of a few values in each file.
	LongLine int
}

// generate returns each file's text. With numbered, each line starts with a word and a number.
func (c corpus) generate(numbered bool) []string {
	rng := rand.New(rand.NewPCG(c.Seed, 0))
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	words := make([]string, c.Words)
	for i := range words {
		// Prefixes end before, at and after the eight bytes that a sorter may hold inline.
		words[i] = pick("", "", "", "sevenby", "eightbyt", "ninebytes", strings.Repeat("shared/prefix/", 9))
		for range rng.IntN(10) {
			words[i] += pick("a", "a", "b", "Z", "0", " ", "\x00", "\x01", "\x7f", "\x80", "\xff", "é")
		}
	}
	files := make([]string, c.Files)
	for i := range files {
		var text strings.Builder
		for line := range c.Lines {
			if line > 0 {
				text.WriteString(pick("\n", "\n", "\n", "\r\n", "\r"))
			}
			if !numbered && rng.IntN(20) == 0 {
				continue
			}
			text.WriteString(words[rng.IntN(1+rng.IntN(len(words)))])
			if numbered {
				text.WriteString("\t" + strconv.Itoa((rng.IntN(25)-12)*(1+999_999*rng.IntN(2))))
			}
			place := fmt.Sprintf("\t%d.%d", i, line)
			text.WriteString(pick("", "\t", "\t1", "\t1", "\ta\x00\tb\t", place, place, place))
			if rng.IntN(c.Lines) < 2 {
				text.WriteString("\t" + strings.Repeat("x", c.LongLine))
			}
		}
		if c.Lines > 0 {
			text.WriteString(pick("", "\n", "\r\n"))
		}
		files[i] = text.String()
	}
	return files
}

// wantModel runs a job and compares its parts with the model's.
func wantModel(t reporter, c corpus, s shape, tune tuning) {
	box := newSandbox(t)
	var lines []string
	size := 0
	for i, text := range c.generate(s.SortBy != "") {
		name := fmt.Sprintf("in/%d%s", i, tune.InputSuffix)
		box.write(name, compress(t, name, text))
		size += len(text)
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	r := box.succeeds(commandLine(s, tune, size)...)
	r.wantCounter(framework, "Map input records", int64(len(lines)))

	want, got := model(lines, s), box.parts("out")
	if s.Reducers == 0 {
		got = []string{strings.Join(got, "")}
	}
	if len(got) != len(want) || !exists(t, box.path("out/part-00000"+tune.OutputSuffix)) {
		t.Fatalf("the output holds %q, want %d parts named part-*%s", tree(t, box.path("out")), len(want), tune.OutputSuffix)
	}
	for i := range want {
		wantSameText(t, fmt.Sprint("part ", i), want[i], got[i])
	}
}

func oneOf[V any](t *rapid.T, label string, values ...V) V {
	return rapid.SampledFrom(values).Draw(t, label)
}

func TestTuningNeverChangesTheResult(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := corpus{
			Seed:     rapid.Uint64().Draw(t, "seed"),
			Files:    rapid.IntRange(1, 3).Draw(t, "files"),
			Lines:    oneOf(t, "lines", 300, 20, 3000, 1, 0),
			Words:    oneOf(t, "words", 30, 3, 3000, 1),
			LongLine: oneOf(t, "long line", 0, 300, 70_000),
		}
		s := shape{
			Reducers: oneOf(t, "reducers", 1, 3, 0, 2, 7),
			SortBy:   oneOf(t, "sort by", "", "-k1,1 -k2,2n", "", "-k2,2nr", "-k1,1r"),
			Uniq:     rapid.Bool().Draw(t, "uniq"),
		}
		wantModel(t, c, s, tuning{
			Splits:       rapid.IntRange(0, 15).Draw(t, "splits"),
			SortMB:       oneOf(t, "io.sort.mb", 0, 1, 100),
			SortFactor:   oneOf(t, "io.sort.factor", 0, 2, 3),
			Slots:        oneOf(t, "slots", 0, 1, 2, 5),
			Memory:       oneOf(t, "memory", "", "32MiB", "1GiB"),
			InputSuffix:  oneOf(t, "input suffix", "", "", ".gz", ".bz2", ".deflate", ".zst"),
			OutputSuffix: oneOf(t, "output suffix", "", "", ".gz", ".bz2", ".deflate", ".zst"),
			Combine:      rapid.Bool().Draw(t, "combine"),
		})
	})
}

// These inputs are many times their sort buffers, and some lines are larger than one.
func TestSpillsNeverChangeTheResult(t *testing.T) {
	t.Parallel()
	repeated := corpus{Seed: 1, Files: 2, Lines: 100_000, Words: 50, LongLine: 1_200_000}
	distinct := corpus{Seed: 2, Files: 2, Lines: 100_000, Words: 200_000, LongLine: 1_200_000}
	huge := corpus{Seed: 3, Files: 1, Lines: 1_000_000, Words: 20_000}
	for name, c := range map[string]struct {
		corpus corpus
		shape  shape
		tuning tuning
	}{
		"repeated keys":      {repeated, shape{Reducers: 1}, tuning{SortMB: 1, SortFactor: 2}},
		"distinct keys":      {distinct, shape{Reducers: 3}, tuning{SortMB: 1, SortFactor: 3, Splits: 7, Slots: 3}},
		"combiner":           {repeated, shape{Reducers: 2, Uniq: true}, tuning{SortMB: 1, SortFactor: 2, Combine: true}},
		"fields":             {distinct, shape{Reducers: 2, SortBy: "-k1,1 -k2,2n"}, tuning{SortMB: 1, InputSuffix: ".zst"}},
		"fields, combiner":   {repeated, shape{Reducers: 3, SortBy: "-k2,2nr", Uniq: true}, tuning{SortMB: 2, Combine: true}},
		"map only":           {distinct, shape{}, tuning{Splits: 9, OutputSuffix: ".gz"}},
		"larger than memory": {huge, shape{Reducers: 1}, tuning{Memory: "32MiB", Splits: 1}},
		"defaults":           {huge, shape{Reducers: 1}, tuning{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantModel(t, c.corpus, c.shape, c.tuning)
		})
	}
}
