package input

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
	"gomr/streaming/seqfile"
)

const testLimit = 1 << 20

// memory is one folder, "/", that counts the calls on its files.
type memory struct {
	dfs.FileSystem
	contents map[string]string
	modTime  time.Time
	// copies holds the chunks of expansions, by path.
	copies map[string]string

	counting                               sync.Mutex
	opens, reads, stats, closes, bytesRead int
}

func oneFile(name, content string) *memory {
	return &memory{contents: map[string]string{name: content}}
}

func (m *memory) info(name string) dfs.Info {
	return dfs.Info{Name: name, Size: int64(len(m.contents[name])), ModTime: m.modTime}
}

func (m *memory) List(context.Context, string) (infos []dfs.Info, _ error) {
	for _, name := range slices.Sorted(maps.Keys(m.contents)) {
		infos = append(infos, m.info(name))
	}
	return infos, nil
}

func (m *memory) Open(_ context.Context, path string) (dfs.File, error) {
	if text, ok := m.copies[path]; ok {
		return memoryFile{oneFile("copy", text), "copy"}, nil
	}
	if _, ok := m.contents[path[1:]]; !ok {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	m.counting.Lock()
	defer m.counting.Unlock()
	m.opens++
	return memoryFile{m, path[1:]}, nil
}

type memoryFile struct {
	folder *memory
	name   string
}

func (f memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := strings.NewReader(f.folder.contents[f.name]).ReadAt(p, offset)
	f.folder.counting.Lock()
	defer f.folder.counting.Unlock()
	f.folder.reads++
	f.folder.bytesRead += n
	return n, err
}

func (f memoryFile) Stat() (dfs.Info, error) {
	f.folder.counting.Lock()
	defer f.folder.counting.Unlock()
	f.folder.stats++
	return f.folder.info(f.name), nil
}

func (f memoryFile) Close() error {
	f.folder.counting.Lock()
	defer f.folder.counting.Unlock()
	f.folder.closes++
	return nil
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t rapid.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %.300v; want one with %q", err, text)
		}
	}
}

func (m *memory) cut(in conf.Input) ([]Split, error) {
	in.Patterns = []string{"*"}
	listing, err := List(context.Background(), m, "/", in)
	if err != nil {
		return nil, err
	}
	return Cut(context.Background(), m, in, listing.Found)
}

// tryPlan gives the splits that mappers get.
func (m *memory) tryPlan(in conf.Input) ([]Split, error) {
	planned, err := m.cut(in)
	var splits []Split
	for _, split := range planned {
		if split.ExpandBy == 0 {
			splits = append(splits, split)
			continue
		}
		pieces, err := m.expand(in, split)
		if err != nil {
			return nil, err
		}
		splits = append(splits, splitsOf(pieces)...)
	}
	return splits, err
}

func (m *memory) plan(t rapid.TB, in conf.Input) []Split {
	t.Helper()
	splits, err := m.tryPlan(in)
	must(t, err)
	return splits
}

// record is a pair, with an offset key in decimal.
type record struct{ Key, Value string }

// result is all that some splits give.
type result struct {
	records []record
	Stats
}

// read gives the splits' records up to the first error.
func (m *memory) read(in conf.Input, limit int, splits ...Split) (got result, _ error) {
	for _, split := range splits {
		r, err := Open(context.Background(), m, in, split, limit)
		if err != nil {
			return got, err
		}
		var b *frame.Batch
		for b, err = r.Next(); err == nil; b, err = r.Next() {
			if len(b.Pairs) == 0 || len(b.Pairs) > batchRecords {
				return got, fmt.Errorf("a batch has %d records", len(b.Pairs))
			}
			for i := range b.Pairs {
				key := string(b.Key(i))
				if b.KeyType == conf.Long {
					key = fmt.Sprint(binary.BigEndian.Uint64(b.Key(i)))
				}
				got.records = append(got.records, record{key, string(b.Value(i))})
			}
		}
		if closeErr := r.Close(); closeErr != nil || !errors.Is(err, io.EOF) {
			return got, errors.Join(err, closeErr)
		}
		stats := r.Stats()
		got.StoredBytes += stats.StoredBytes
		got.LongLinesDropped += stats.LongLinesDropped
		got.Warnings = append(got.Warnings, stats.Warnings...)
	}
	return got, nil
}

func (m *memory) readValues(in conf.Input, limit int, splits ...Split) (all []byte, count int, _ error) {
	for _, split := range splits {
		r, err := Open(context.Background(), m, in, split, limit)
		if err != nil {
			return all, count, err
		}
		for err == nil {
			var lines []byte
			var n int
			lines, n, err = r.NextValues()
			all, count = append(all, lines...), count+n
		}
		if closeErr := r.Close(); closeErr != nil || !errors.Is(err, io.EOF) {
			return all, count, errors.Join(err, closeErr)
		}
	}
	return all, count, nil
}

// wantRecords plans and reads all files, through Next and through NextValues.
func (m *memory) wantRecords(t rapid.TB, in conf.Input, want []record) result {
	t.Helper()
	splits := m.plan(t, in)
	got, err := m.read(in, testLimit, splits...)
	must(t, err)
	if !slices.Equal(got.records, want) {
		t.Fatalf("%+v: got %d records, %.20q; want %d, %.20q", in, len(got.records), got.records[:min(len(got.records), 20)], len(want), want[:min(len(want), 20)])
	}
	var wantValues []byte
	for _, r := range want {
		wantValues = append(append(wantValues, r.Value...), '\n')
	}
	values, count, err := m.readValues(in, testLimit, splits...)
	if err != nil || count != len(want) || !bytes.Equal(values, wantValues) {
		t.Fatalf("%+v: got %d values, %.80q, %v; want %d, %.80q", in, count, values, err, len(want), wantValues)
	}
	if m.opens != m.closes {
		t.Fatalf("%d files were opened, and %d closed", m.opens, m.closes)
	}
	return got
}

func compressed(t rapid.TB, c conf.Codec, content string) string {
	t.Helper()
	if c == conf.Uncompressed {
		return content
	}
	var stored strings.Builder
	w, err := codec.NewWriter(c, &stored)
	must(t, err)
	defer w.Release()
	_, err = io.WriteString(w, content)
	must(t, errors.Join(err, w.Finish()))
	return stored.String()
}

func sequenceFile(t rapid.TB, layout seqfile.Layout, records ...record) string {
	t.Helper()
	var stored strings.Builder
	w, err := seqfile.NewWriter(&stored, layout)
	must(t, err)
	defer w.Release()
	batch := frame.Batch{KeyType: layout.KeyType, ValueType: layout.ValueType}
	for _, r := range records {
		batch.Append([]byte(r.Key), []byte(r.Value))
	}
	must(t, errors.Join(w.Write(&batch), w.Finish()))
	return stored.String()
}
