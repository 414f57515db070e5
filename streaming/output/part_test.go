package output

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/local"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
	"gomr/streaming/seqfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func batch(valueType conf.Type, key, value string) *frame.Batch {
	b := &frame.Batch{ValueType: valueType}
	b.Append([]byte(key), []byte(value))
	return b
}

func wantNoFiles(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}

// writePart returns the name and the stored bytes of part 7.
func writePart(t *testing.T, out conf.Output, write func(p *Part) error) (string, []byte) {
	t.Helper()
	dir := t.TempDir()
	p, err := Create(t.Context(), local.FileSystem{}, dir, out, 7)
	must(t, err)
	must(t, write(p))
	files, err := p.Commit()
	must(t, err)
	p.Discard()
	if len(files) == 0 {
		wantNoFiles(t, dir)
		return "", nil
	}
	name, size := files[0].Name, files[0].Size
	stored, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	if size != int64(len(stored)) {
		t.Errorf("Commit gives the size %d for %d bytes", size, len(stored))
	}
	return name, stored
}

func TestText(t *testing.T) {
	large := strings.Repeat("large\n", directSize)
	contents := map[string]func(p *Part) error{
		"": func(*Part) error { return nil },
		"k::v\n" + large + "empty::\nalone\n": func(p *Part) error {
			return errors.Join(p.WriteBatch(batch(conf.Text, "k", "v")), p.WriteText([]byte(large)),
				p.WriteBatch(batch(conf.Text, "empty", "")), p.WriteBatch(batch(conf.Null, "alone", "")))
		},
	}
	for c, suffix := range map[conf.Codec]string{conf.Uncompressed: "", conf.Deflate: ".deflate", conf.Gzip: ".gz", conf.Bzip2: ".bz2", conf.Zstd: ".zst"} {
		for want, write := range contents {
			name, got := writePart(t, conf.Output{Separator: "::", Codec: c}, write)
			if c != conf.Uncompressed {
				var err error
				got, err = io.ReadAll(codec.NewReader(c, bytes.NewReader(got)))
				must(t, err)
			}
			if name != "part-00007"+suffix || string(got) != want {
				t.Errorf("%s holds %d bytes, %.20q; want %d, %.20q", name, len(got), got, len(want), want)
			}
		}
	}
}

func lineBatch(lines ...string) *frame.Batch {
	b := &frame.Batch{KeyType: conf.Null, ValueType: conf.Text}
	for _, line := range lines {
		b.Append(nil, []byte(line))
	}
	return b
}

func TestLinesAreStoredAsWritten(t *testing.T) {
	name, got := writePart(t, conf.Output{Format: conf.LineOutput, Separator: "\t"}, func(p *Part) error {
		return errors.Join(p.WriteBatch(lineBatch("a;b", "", "c\r")), p.WriteText([]byte("ha")), p.WriteText([]byte("lf\n")))
	})
	if name != "part-00007" || string(got) != "a;b\n\nc\r\nhalf\n" {
		t.Errorf("%s holds %q", name, got)
	}
}

func TestCutsIgnoreBatches(t *testing.T) {
	// Each record is 0x92, a key of one byte, and binary data after five bytes.
	const overhead = 7
	sizes := []int{cutSpacing - 10, 10, 100, 3 * cutSpacing, 50, cutSpacing - 150}
	for _, perBatch := range []int{1, 2, 4, len(sizes)} {
		dir := t.TempDir()
		p, err := Create(t.Context(), local.FileSystem{}, dir, conf.Output{Format: conf.MsgpackOutput}, 0)
		must(t, err)
		for some := range slices.Chunk(sizes, perBatch) {
			b := &frame.Batch{KeyType: conf.Packed, ValueType: conf.Packed}
			for _, size := range some {
				b.Append([]byte{1}, append(binary.BigEndian.AppendUint32([]byte{0xc6}, uint32(size-overhead)), make([]byte, size-overhead)...))
			}
			must(t, p.WriteBatch(b))
		}
		files, err := p.Commit()
		must(t, err)
		if diff := cmp.Diff([]File{{"part-00000", 5 * cutSpacing, []int64{cutSpacing, 4*cutSpacing + 100}}}, files); diff != "" {
			t.Errorf("in batches of %d (-want +got):\n%s", perBatch, diff)
		}
	}
}

func TestWhichOutputsTakeFramedBytes(t *testing.T) {
	for out, want := range map[conf.Output]bool{
		{}:                        true,
		{Format: conf.LineOutput}: true,
		{Format: conf.MsgpackOutput, Path: "/to"}: true,
		{Format: conf.MsgpackOutput}:              false,
		{Format: conf.LineOutput, SplitBy: 1}:     false,
		{Format: conf.SequenceOutput}:             false,
	} {
		if got := NewEncoder(out) != nil; got != want {
			t.Errorf("%+v: got %v", out, got)
		}
	}
}

func TestSequence(t *testing.T) {
	out := conf.Output{Format: conf.SequenceOutput, ValueType: conf.Bytes, Codec: conf.Gzip, CompressBlocks: true}
	name, stored := writePart(t, out, func(p *Part) error { return p.WriteBatch(batch(conf.Bytes, "k", "v")) })
	file, size := bytes.NewReader(stored), int64(len(stored))
	header, err := seqfile.ReadHeader(file, size)
	must(t, err)
	r, err := seqfile.NewReader(file, size, 0, size, 100)
	must(t, err)
	var got frame.Batch
	must(t, r.Read(&got))
	want := seqfile.Layout{ValueType: conf.Bytes, Codec: conf.Gzip, Blocks: true}
	if name != "part-00007" || header.Layout != want || len(got.Pairs) != 1 || string(got.Key(0)) != "k" || string(got.Value(0)) != "v" {
		t.Errorf("%s is %+v and holds %+v", name, header.Layout, got)
	}
}

func TestPartsLeftOut(t *testing.T) {
	nothing := func(p *Part) error { return errors.Join(p.WriteBatch(&frame.Batch{}), p.WriteText(nil)) }
	one := func(p *Part) error { return p.WriteBatch(batch(conf.Text, "", "")) }
	for _, test := range []struct {
		out   conf.Output
		write func(p *Part) error
		want  string
	}{
		{conf.Output{Lazy: true, Codec: conf.Gzip}, nothing, ""},
		{conf.Output{Lazy: true, Format: conf.SequenceOutput}, nothing, ""},
		{conf.Output{Lazy: true, Separator: "\t"}, one, "part-00007"},
		{conf.Output{Format: conf.SequenceOutput}, nothing, "part-00007"},
		{conf.Output{Format: conf.NoOutput}, one, ""},
	} {
		if name, _ := writePart(t, test.out, test.write); name != test.want {
			t.Errorf("%+v: made %q; want %q", test.out, name, test.want)
		}
	}
}

func TestDiscard(t *testing.T) {
	dir := t.TempDir()
	p, err := Create(t.Context(), local.FileSystem{}, dir, conf.Output{Codec: conf.Zstd}, 0)
	must(t, err)
	must(t, p.WriteText([]byte("line\n")))
	p.Discard()
	p.Discard()
	wantNoFiles(t, dir)
}

// watchedDisk shows each write to a function that may fail it.
type watchedDisk struct {
	local.FileSystem
	dfs.Writer
	watch func(data []byte) error
}

func (d *watchedDisk) Create(ctx context.Context, path string) (w dfs.Writer, err error) {
	d.Writer, err = d.FileSystem.Create(ctx, path)
	return d, err
}

func (d *watchedDisk) Write(data []byte) (int, error) {
	if err := d.watch(data); err != nil {
		return 0, err
	}
	return d.Writer.Write(data)
}

func TestSmallWritesAreGatheredAndLargeOnesNotCopied(t *testing.T) {
	var writes [][]byte
	disk := &watchedDisk{watch: func(data []byte) error {
		writes = append(writes, data)
		return nil
	}}
	p, err := Create(t.Context(), disk, t.TempDir(), conf.Output{}, 0)
	must(t, err)
	defer p.Discard()
	large := make([]byte, directSize)
	must(t, errors.Join(p.WriteText([]byte("a\n")), p.WriteText([]byte("b\n")), p.WriteText(large)))
	if len(writes) != 2 || len(writes[0]) != 4 || &writes[1][0] != &large[0] {
		t.Errorf("the disk saw %d writes, %.4q", len(writes), writes)
	}
}

func TestFullDisk(t *testing.T) {
	for _, out := range []conf.Output{{Separator: "\t"}, {Separator: "\t", Codec: conf.Bzip2}, {Format: conf.SequenceOutput}} {
		dir := t.TempDir()
		p, err := Create(t.Context(), &watchedDisk{watch: func([]byte) error { return syscall.ENOSPC }}, dir, out, 0)
		must(t, err)
		must(t, p.WriteBatch(batch(conf.Text, "k", "v")))
		if _, err := p.Commit(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("%+v: got %v", out, err)
		}
		wantNoFiles(t, dir)
	}
}
