package test

import (
	"archive/tar"
	"archive/zip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The exit statuses of Hadoop Streaming.
const (
	exitFailed  = 1
	exitBadPath = 5
)

func TestBadPaths(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		input, output string
		words         []string
	}{
		"missing input":         {"absent.txt", "out", []string{`absent\.txt`, `not exist|no such`}},
		"glob with no match":    {"data/*.log", "out", []string{`data/\*\.log`, `match`}},
		"hidden input":          {"data/_hidden", "out", []string{`_hidden`, `start`}},
		"folder in the input":   {"data", "out", []string{`data/sub`, `recursive`}},
		"output is a folder":    {"data/a", "old", []string{`old`, `exists`}},
		"output is a file":      {"data/a", "old/part-00000", []string{`old/part-00000`, `exists`}},
		"output is the input":   {"old", "old", []string{`old`, `exists`}},
		"missing, deep output":  {"absent.txt", "new/parents/out", []string{`absent\.txt`}},
		"output is a dead link": {"data/a", "link", []string{`link`, `exists`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			for _, file := range []string{"data/a", "data/_hidden", "data/sub/b", "old/part-00000"} {
				s.write(file, "precious\n")
			}
			must(t, os.Symlink("nowhere", s.path("link")))
			s.fails(exitBadPath, "-input", c.input, "-output", c.output, "-mapper", "cat").wantWords(c.words...)
			wantSameText(t, "the old output", "precious\n", s.read("old/part-00000"))
		})
	}
}

// A damage spoils a stored file.
type damage func(stored string) string

func cut(stored string) string { return stored[:len(stored)/2] }

func corrupt(stored string) string {
	middle := len(stored) / 2
	return stored[:middle] + "corrupted" + stored[middle+len("corrupted"):]
}

const damaged = `(?i)cut|truncated|ends early|unexpected EOF|corrupt|damaged|checksum|invalid|not a? ?valid`

func TestDamagedInput(t *testing.T) {
	t.Parallel()
	damages := map[string]struct {
		spoil damage
		cause string
	}{
		"cut":            {cut, damaged},
		"corrupt":        {corrupt, damaged},
		"last byte lost": {func(stored string) string { return stored[:len(stored)-1] }, damaged},
		"empty":          {func(string) string { return "" }, `no bytes`},
		"plain text":     {func(string) string { return "only the name is compressed\n" }, `not in that format|corrupt`},
	}
	for suffix := range codecClasses {
		for name, c := range damages {
			t.Run(name+suffix, func(t *testing.T) {
				t.Parallel()
				s := newSandbox(t)
				s.write("in/good.txt", "fine\n")
				s.write("in/bad"+suffix, c.spoil(compress(t, suffix, numbers(20_000))))
				// No setting makes a read error pass.
				s.fails(exitFailed, job("cat", "cat", "-D", "stream.non.zero.exit.is.failure=false")...).
					wantWords(`in/bad\`+suffix, c.cause)
			})
		}
	}
}

func TestOneDamagedFileAmongAThousand(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	stored := compress(t, ".gz", numbers(100))
	for i := range 1000 {
		s.write(fmt.Sprintf("in/%03d.gz", i), stored)
	}
	s.write("in/042.gz", stored[:123])
	s.fails(exitFailed, job("cat", "cat")...).wantWords(`in/042\.gz`, damaged, `\b123\b`)
}

func TestCutSequenceFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("text", numbers(1000))
	s.succeeds("-input", "text", "-output", "whole", "-mapper", "cat", "-reducer", "cat", "-outputformat", sequenceOutput)
	stored := s.read("whole/part-00000")
	s.write("in/cut.seq", stored[:len(stored)-3])
	s.fails(exitFailed, job("cat", "cat", "-inputformat", "SequenceFileInputFormat")...).wantWords(`cut\.seq`, damaged)
}

const sequenceOutput = "org.apache.hadoop.mapred.SequenceFileOutputFormat"

// An entry of an archive is a file, or a symbolic link if link is set.
type entry struct{ name, content, link string }

// archive packs entries as the suffix of name asks: .zip, .tar or .tar.gz.
func archive(t reporter, name string, entries ...entry) string {
	t.Helper()
	var stored strings.Builder
	if filepath.Ext(name) == ".zip" {
		w := zip.NewWriter(&stored)
		for _, e := range entries {
			header := &zip.FileHeader{Name: e.name, Method: zip.Deflate}
			if e.link != "" {
				header.SetMode(os.ModeSymlink | 0o777)
			}
			file, err := w.CreateHeader(header)
			must(t, err)
			_, err = io.WriteString(file, e.content+e.link)
			must(t, err)
		}
		must(t, w.Close())
		return stored.String()
	}
	w := tar.NewWriter(&stored)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: 0o644, Size: int64(len(e.content)), Linkname: e.link}
		if e.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		must(t, w.WriteHeader(header))
		_, err := io.WriteString(w, e.content)
		must(t, err)
	}
	must(t, w.Close())
	return compress(t, name, stored.String())
}

func forEachArchive(t *testing.T, test func(t *testing.T, s *sandbox, name string)) {
	t.Parallel()
	for _, name := range []string{"lib.zip", "lib.tar", "lib.tar.gz"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", "a\n")
			test(t, s, name)
		})
	}
}

func TestDamagedArchive(t *testing.T) {
	forEachArchive(t, func(t *testing.T, s *sandbox, name string) {
		damages := []damage{cut, corrupt}
		if name == "lib.tar" { // it has no checksum over its files
			damages = damages[:1]
		}
		for _, spoil := range damages {
			s.write(name, spoil(archive(t, name, entry{name: "data", content: numbers(20_000)})))
			s.fails(exitFailed, job("cat", "cat", "-archives", name)...).wantWords(name, damaged)
		}
	})
}

func TestArchiveThatWritesOutsideItsFolder(t *testing.T) {
	forEachArchive(t, func(t *testing.T, s *sandbox, name string) {
		// Each aims at the sandbox's own signals folder.
		for _, entries := range [][]entry{
			{{name: strings.Repeat("../", 30) + s.signals[1:] + "/escaped", content: "x"}},
			{{name: s.signals + "/escaped", content: "x"}},
			{{name: "door", link: s.signals}, {name: "door/escaped", content: "x"}},
		} {
			s.write(name, archive(t, name, entries...))
			s.fails(exitFailed, job("cat", "cat", "-archives", name)...).wantWords(name, `escaped|door`, `outside|escapes`)
			if written := tree(t, s.signals); len(written) > 0 {
				t.Fatalf("the archive wrote %q", written)
			}
		}
	})
}

func TestArchiveThatUnpacksPastTheLimit(t *testing.T) {
	forEachArchive(t, func(t *testing.T, s *sandbox, name string) {
		half := strings.Repeat("\x00", 600_000)
		s.write(name, archive(t, name, entry{name: "a", content: half}, entry{name: "b", content: half}))
		s.fails(exitFailed, job("cat", "cat", "-archives", name, "-D", "gomr.unpack.limit=1MiB")...).
			wantWords(name, `gomr\.unpack\.limit`)
		s.succeeds(job("cat", "cat", "-archives", name, "-D", "gomr.unpack.limit=2MiB")...)
	})
}

func TestRecordPastTheLimit(t *testing.T) {
	t.Parallel()
	const endless = `yes | tr -d '\n'`
	for name, c := range map[string]struct {
		input string
		args  []string
		place string
	}{
		"in the input":          {"short\n" + strings.Repeat("x", 3<<20) + "\n", job("cat", "cat"), `in/lines\.txt`},
		"from a mapper":         {"a\n", job("endless.sh", "cat"), `endless\.sh`},
		"from a map-only job":   {"a\n", job("endless.sh", "NONE"), `endless\.sh`},
		"from a combiner":       {"a\n", job("cat", "cat", "-combiner", "endless.sh"), `endless\.sh`},
		"from a reducer":        {"a\n", job("cat", "endless.sh"), `endless\.sh`},
		"with the exit ignored": {"a\n", job("endless.sh", "cat", "-D", "stream.non.zero.exit.is.failure=false"), `endless\.sh`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in/lines.txt", c.input)
			s.script("endless.sh", endless)
			s.fails(exitFailed, append([]string{"-D", "gomr.record.limit=1MiB"}, c.args...)...).
				wantWords(c.place, `1(\.0)? MiB`, `gomr\.record\.limit`)
		})
	}
}

func TestBadBinaryFrames(t *testing.T) {
	t.Parallel()
	const pair = `\007\000\000\000\001k\007\000\000\000\001v`
	for name, c := range map[string]struct{ protocol, stdout, words string }{
		"typed length past the end":   {"typedbytes", pair + `\007\000\000\001\000short`, `ends|cut`},
		"typed length past the limit": {"typedbytes", `\007\177\377\377\377short`, `256 MiB`},
		"typed length below zero":     {"typedbytes", `\007\377\377\377\377short`, `negative`},
		"vector that lies":            {"typedbytes", `\010\177\377\377\377\001a`, `ends|cut|256 MiB`},
		"key without a value":         {"typedbytes", pair + `\001k`, `ends|cut`},
		"word between two frames":     {"typedbytes", pair + `Loading model` + pair, `Loading model`},
		"raw length past the end":     {"rawbytes", `\000\000\001\000short`, `ends|cut`},
		"raw length past the limit":   {"rawbytes", `\177\377\377\377short`, `256 MiB`},
		"text in place of raw bytes":  {"rawbytes", `Loading model\n`, `Loading model`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", "a\n")
			s.script("frames.sh", "printf '"+c.stdout+"'")
			s.fails(exitFailed, job("frames.sh", "cat", "-io", c.protocol)...).wantWords(`frames\.sh`, c.words)
		})
	}
}

func TestInputThatChangesDuringTheJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/growing.log", numbers(1_000_000))
	s.script("append.sh", `echo more >>"${mapreduce_map_input_file#file:}"; exec cat`)
	s.fails(exitFailed, job("append.sh", "cat")...).wantWords(`growing\.log`, `changed`)
}
