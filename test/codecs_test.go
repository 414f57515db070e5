package test

import (
	"compress/bzip2"
	"compress/gzip"
	"compress/zlib"
	"io"
	"path/filepath"
	"strings"

	bzip2writer "github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/zstd"
)

// codecClasses gives Hadoop's class for each suffix.
var codecClasses = map[string]string{
	".gz":      "org.apache.hadoop.io.compress.GzipCodec",
	".bz2":     "org.apache.hadoop.io.compress.BZip2Codec",
	".deflate": "org.apache.hadoop.io.compress.DefaultCodec",
	".zst":     "org.apache.hadoop.io.compress.ZStandardCodec",
}

// compressOutput returns the options that ask for parts with a suffix, which may be empty.
func compressOutput(suffix string) []string {
	if suffix == "" {
		return nil
	}
	return []string{
		"-D", "mapreduce.output.fileoutputformat.compress=true",
		"-D", "mapreduce.output.fileoutputformat.compress.codec=" + codecClasses[suffix],
	}
}

// compress stores text as the suffix of name asks.
func compress(t reporter, name, text string) string {
	t.Helper()
	var stored strings.Builder
	var w io.WriteCloser
	var err error
	switch filepath.Ext(name) {
	case ".gz":
		w, err = gzip.NewWriterLevel(&stored, gzip.BestSpeed)
	case ".deflate":
		w, err = zlib.NewWriterLevel(&stored, zlib.BestSpeed)
	case ".bz2":
		w, err = bzip2writer.NewWriter(&stored, &bzip2writer.WriterConfig{Level: bzip2writer.BestSpeed})
	case ".zst":
		w, err = zstd.NewWriter(&stored, zstd.WithZeroFrames(true), zstd.WithEncoderLevel(zstd.SpeedFastest))
	default:
		return text
	}
	must(t, err)
	_, err = io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return stored.String()
}

// decompress is the reverse of compress.
func decompress(t reporter, name, stored string) string {
	t.Helper()
	suffix := filepath.Ext(name)
	if codecClasses[suffix] == "" {
		return stored
	}
	if stored == "" {
		t.Fatalf("%s has no bytes, which is not valid %s data", name, suffix)
	}
	var r io.Reader = strings.NewReader(stored)
	var err error
	switch suffix {
	case ".gz":
		r, err = gzip.NewReader(r)
	case ".deflate":
		r, err = zlib.NewReader(r)
	case ".bz2":
		r = bzip2.NewReader(r)
	case ".zst":
		r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	}
	must(t, err)
	text, err := io.ReadAll(r)
	must(t, err)
	return string(text)
}
