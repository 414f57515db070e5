package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"gomr/conf"
	"gomr/streaming/frame"
	"gomr/streaming/seqfile"
)

func TestFormats(t *testing.T) {
	numbers := sequenceFile(t, seqfile.Layout{KeyType: conf.Int, ValueType: conf.Bytes}, record{"\xff\xff\xff\xf9", "ab"})
	for _, test := range []struct {
		in      conf.Input
		content string
		want    []record
	}{
		{conf.Input{}, "", nil},
		{conf.Input{}, byteOrderMark, nil},
		{conf.Input{}, byteOrderMark + "a\r\n\rb\xff\x00\n" + byteOrderMark, []record{{"0", "a"}, {"6", ""}, {"7", "b\xff\x00"}, {"11", byteOrderMark}}},
		{conf.Input{Delimiter: "aa"}, "x\r\naaay", []record{{"0", "x\r\n"}, {"5", "ay"}}},
		{conf.Input{MaxLineLength: 4}, "ab\nabc\nab\r\nabc", []record{{"0", "ab"}, {"11", "abc"}}},
		{conf.Input{Format: conf.KeyValueInput, KeySeparator: ','}, "a,b,c\nd\n,e\n", []record{{"a", "b,c"}, {"d", ""}, {"", "e"}}},
		{conf.Input{Format: conf.XMLInput, Begin: "<a>", End: "</a>"}, "<<a>1\n<a></a> </a><a></a>", []record{{"<a>1\n<a></a>", ""}, {"<a></a>", ""}}},
		{conf.Input{Format: conf.SequenceAsTextInput}, numbers, []record{{"-7", "61 62"}}},
	} {
		oneFile("file", test.content).wantRecords(t, test.in, test.want)
	}
}

func TestManyShortLines(t *testing.T) {
	want := make([]record, 3*batchRecords+1)
	for i := range want {
		want[i].Key = fmt.Sprint(i)
	}
	oneFile("file", strings.Repeat("\n", len(want))).wantRecords(t, conf.Input{}, want)
}

func TestCombinedFilesKeepTheirOwnLinesAndCodecs(t *testing.T) {
	files := &memory{contents: map[string]string{
		"a": "no end", "b": "", "c.bz2": compressed(t, conf.Bzip2, byteOrderMark+"c\n"), "d.zst": compressed(t, conf.Zstd, "d\ne"),
	}}
	files.wantRecords(t, conf.Input{Format: conf.CombineTextInput}, []record{{"0", "no end"}, {"0", "c"}, {"0", "d"}, {"2", "e"}})
}

func TestSmallFileCostsOneOfEachCall(t *testing.T) {
	for _, size := range []int{0, 10, 5000, 100_000} {
		files := oneFile("file", strings.Repeat("x\n", size))
		_, count, err := files.readValues(conf.Input{}, testLimit, files.plan(t, conf.Input{})...)
		must(t, err)
		if calls := [...]int{files.opens, files.reads, files.stats, files.closes}; count != size || calls != [...]int{1, 1, 1, 1} {
			t.Errorf("%d of %d lines took these opens, reads, stats and closes: %v", count, size, calls)
		}
	}
}

func TestBlocksCostNoAllocation(t *testing.T) {
	for _, ending := range []string{"\n", "\r\n"} {
		files := oneFile("file", strings.Repeat(strings.Repeat("x", 99)+ending, 30_000))
		r, err := Open(t.Context(), files, conf.Input{}, files.plan(t, conf.Input{})[0], testLimit)
		must(t, err)
		allocations := testing.AllocsPerRun(8, func() {
			if lines, _, err := r.NextValues(); err != nil || len(lines) < blockSize*9/10 {
				t.Errorf("got %d bytes, %v", len(lines), err)
			}
		})
		if allocations > 0 {
			t.Errorf("lines that end in %q take %v allocations a block", ending, allocations)
		}
		must(t, r.Close())
	}
}

func TestRecordLimit(t *testing.T) {
	for _, limit := range []int{10, 300_000} {
		fits := "<" + strings.Repeat("x", limit-2) + ">"
		for _, in := range []conf.Input{{}, {Delimiter: "\n"}, {MaxLineLength: 1 << 30}, {Format: conf.XMLInput, Begin: "<", End: ">"}} {
			for _, excess := range []int{1, 4 << 20} {
				files := oneFile("file", fits+"\n<"+strings.Repeat("x", limit-2+excess)+">\n")
				splits := files.plan(t, in)
				_, nextErr := files.read(in, limit, splits...)
				if in.MaxLineLength == 0 && files.bytesRead > 2*limit+2*blockSize {
					t.Errorf("%+v: read %d bytes to refuse a record of over %d", in, files.bytesRead, limit)
				}
				_, _, valuesErr := files.readValues(in, limit, splits...)
				for _, err := range []error{nextErr, valuesErr} {
					wantError(t, err, fmt.Sprintf("input /file: at byte %d: ", limit+1))
					if past, ok := errors.AsType[*frame.RecordLimitError](err); !ok || past.Limit != limit {
						t.Errorf("%+v: got %v", in, err)
					}
				}
			}
		}
	}
}

func TestDroppedLineIsNotHeldToTheLimit(t *testing.T) {
	in := conf.Input{MaxLineLength: 2 * testLimit}
	got := oneFile("file", strings.Repeat("x", 3*testLimit)+"\nkept").wantRecords(t, in, []record{{fmt.Sprint(3*testLimit + 1), "kept"}})
	if got.LongLinesDropped != 1 {
		t.Errorf("got %+v", got.Stats)
	}
}

func TestPiecesWithinOneLineReadOnlyThemselves(t *testing.T) {
	files, in := oneFile("file", strings.Repeat("x", testLimit)), conf.Input{SplitSize: 16 << 10}
	got, err := files.read(in, testLimit, files.plan(t, in)...)
	if err != nil || len(got.records) != 1 || files.bytesRead > 3*testLimit {
		t.Errorf("got %d records and %v after reading %d bytes", len(got.records), err, files.bytesRead)
	}
}

func TestChangedFile(t *testing.T) {
	content := strings.Repeat("a line\n", blockSize/2)
	for want, change := range map[string]func(*memory){
		"to 3 bytes":        func(m *memory) { m.contents["file"] = "cut" },
		"changed from":      func(m *memory) { m.contents["file"] += "more\n" },
		"modification time": func(m *memory) { m.modTime = m.modTime.Add(time.Nanosecond) },
	} {
		for _, planned := range []string{"", content} {
			files := oneFile("file", planned)
			split := files.plan(t, conf.Input{})[0]
			change(files)
			_, err := Open(t.Context(), files, conf.Input{}, split, testLimit)
			wantError(t, err, "input /file", want)
		}

		files := oneFile("file", content)
		r, err := Open(t.Context(), files, conf.Input{}, files.plan(t, conf.Input{})[0], testLimit)
		must(t, err)
		change(files)
		for err == nil {
			_, _, err = r.NextValues()
		}
		wantError(t, err, "input /file", want)
		must(t, r.Close())
	}
}

func TestRemovedFile(t *testing.T) {
	files := oneFile("file", "x")
	split := files.plan(t, conf.Input{})[0]
	clear(files.contents)
	if _, err := Open(t.Context(), files, conf.Input{}, split, testLimit); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestCancel(t *testing.T) {
	files := oneFile("file", strings.Repeat("a line\n", blockSize))
	ctx, cancel := context.WithCancel(t.Context())
	r, err := Open(ctx, files, conf.Input{}, files.plan(t, conf.Input{})[0], testLimit)
	cancel()
	must(t, err)
	for err == nil {
		_, err = r.Next()
	}
	if !errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	must(t, r.Close())
}

func TestDamagedFileIsNamed(t *testing.T) {
	whole := compressed(t, conf.Gzip, "one\ntwo\n")
	for offset, stored := range map[int]string{0: "", 15: whole[:15], len(whole): whole + "junk"} {
		files, in := &memory{contents: map[string]string{"a.gz": whole, "b.gz": stored}}, conf.Input{Format: conf.CombineTextInput}
		_, err := files.read(in, testLimit, files.plan(t, in)...)
		wantError(t, err, "input /b.gz: ", fmt.Sprintf("stored byte %d:", offset))
	}
	files, in := oneFile("text", "no sequence"), conf.Input{Format: conf.SequenceInput}
	_, err := files.read(in, testLimit, files.plan(t, in)...)
	wantError(t, err, "input /text: not a SequenceFile")
}

func TestWarnings(t *testing.T) {
	for _, test := range []struct{ name, stored, text, want string }{
		{"little", "\xff\xfea\x00", "\xff\xfea\x00", "iconv -f UTF-16"},
		{"big.gz", compressed(t, conf.Gzip, "\xfe\xff\x00a"), "\xfe\xff\x00a", "iconv -f UTF-16"},
		{"packed", "\x1f\x8b\x08\x00", "\x1f\x8b\x08\x00", "ends in .gz"},
	} {
		got := oneFile(test.name, test.stored).wantRecords(t, conf.Input{SplitSize: 2}, []record{{"0", test.text}})
		if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "/"+test.name) || !strings.Contains(got.Warnings[0], test.want) {
			t.Errorf("%s: got %q", test.name, got.Warnings)
		}
	}
}

func TestLocate(t *testing.T) {
	const text = "one\ntwo\r\nthree\rfour\nfive"
	xml := conf.Input{Format: conf.XMLInput, Begin: "<", End: ">"}
	combined := conf.Input{Format: conf.CombineTextInput}
	several := &memory{contents: map[string]string{"a": "1\n2\n", "b": "", "c.gz": compressed(t, conf.Gzip, text)}}
	for i, test := range []struct {
		files  *memory
		in     conf.Input
		split  int
		record int64
		want   Place
	}{
		{oneFile("a", text), conf.Input{}, 0, 2, Place{"/a", "/a", 2, 0, 9}},
		{oneFile("a", text), conf.Input{SplitSize: 12}, 1, 1, Place{"/a", "/a", 4, 15, 20}},
		{oneFile("a", text), conf.Input{SplitSize: 12}, 1, 2, Place{"/a", "/a", 5, 15, 24}},
		{oneFile("a", text), conf.Input{MaxLineLength: 6}, 0, 3, Place{"/a", "/a", 4, 0, 20}},
		{oneFile("a", text), conf.Input{Delimiter: "f"}, 0, 2, Place{"/a", "/a", 4, 0, 21}},
		{oneFile("a", text), conf.Input{}, 0, 0, Place{Path: "/a", Name: "/a"}},
		{oneFile("a", text), conf.Input{}, 0, 6, Place{Path: "/a", Name: "/a"}},
		{oneFile("a", byteOrderMark+text), conf.Input{}, 0, 1, Place{"/a", "/a", 1, 3, 7}},
		{oneFile("a", strings.Repeat("x\n", 300_000)), conf.Input{SplitSize: 300_000}, 1, 149_000, Place{"/a", "/a", 299_000, 300_000, 598_000}},
		{oneFile("a", "\n<1\n>\n <2>\n"), xml, 0, 2, Place{"/a", "/a", 4, 1, 10}},
		{oneFile("a", sequenceFile(t, seqfile.Layout{}, record{})), conf.Input{Format: conf.SequenceInput}, 0, 1, Place{Path: "/a", Name: "/a"}},
		{several, combined, 0, 2, Place{"/a", "/a", 2, 0, 4}},
		{several, combined, 0, 5, Place{"/c.gz", "/c.gz", 3, 0, 0}},
		{oneFile("a", text), lines, 0, 4, Place{"/a", "/a", 4, 0, 24}},
		{oneFile("a", "h\n1\n2\n3\n"), headed(lines, conf.SkipHeader, 0), 0, 2, Place{"/a", "/a", 3, 2, 6}},
		{oneFile("a", "h\n1\n2\n3\n"), headed(lines, conf.RepeatHeader, 4), 1, 3, Place{"/a", "/a", 4, 4, 8}},
		{oneFile("a", "h\n1\n2\n3\n"), headed(lines, conf.RepeatHeader, 4), 1, 1, Place{"/a", "/a", 1, 0, 2}},
		{oneFile("a", "1\n2\n3\n4\n"), lineGroupsOf(2), 0, 2, Place{"/a", "/a", 3, 0, 8}},
		{oneFile("a", "\"1\n2\"\n\n3\n"), csvInput, 0, 2, Place{"/a", "/a", 4, 0, 9}},
		{oneFile("a", "1\r2\n3;4;"), delimited(";"), 0, 2, Place{"/a", "/a", 2, 0, 8}},
		{several, packed(headed(lines, conf.RepeatHeader, 0)), 0, 3, Place{"/c.gz", "/c.gz", 2, 0, 0}},
		{several, packed(conf.Input{Format: conf.PathInput}), 0, 2, Place{Path: "/b", Name: "/b"}},
		{several, conf.Input{Format: conf.WholeFileInput}, 2, 1, Place{Path: "/c.gz", Name: "/c.gz"}},
		{folder("\x92\x01\x02", "\x92\x01\x02", "\x92\x01\x02"), packed(msgpackInput), 0, 2, Place{Path: "/b", Name: "/b"}},
	} {
		split := test.files.plan(t, test.in)[test.split]
		if got := Locate(t.Context(), test.files, test.in, split, test.record); got != test.want {
			t.Errorf("case %d: got %+v; want %+v", i, got, test.want)
		}
	}
}

func BenchmarkNextValues(b *testing.B) {
	for name, ending := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
		b.Run(name, func(b *testing.B) {
			files := oneFile("file", strings.Repeat(strings.Repeat("x", 60)+ending, 100_000))
			split := files.plan(b, conf.Input{})[0]
			b.SetBytes(split.Length())
			for b.Loop() {
				r, err := Open(b.Context(), files, conf.Input{}, split, testLimit)
				must(b, err)
				for err == nil {
					_, _, err = r.NextValues()
				}
				must(b, r.Close())
			}
		})
	}
}
