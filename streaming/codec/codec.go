// Package codec reads and writes the compressed forms of files.
//
// Every coder works on the calling goroutine, in bounded memory, and is
// reused between streams.
package codec

import (
	"strings"

	"gomr/conf"
)

var formats = [...]struct{ name, suffix string }{
	conf.Uncompressed: {},
	conf.Deflate:      {"zlib", ".deflate"},
	conf.Gzip:         {"gzip", ".gz"},
	conf.Bzip2:        {"bzip2", ".bz2"},
	conf.Zstd:         {"zstd", ".zst"},
}

// ForPath returns the codec that a file's suffix stands for.
func ForPath(path string) conf.Codec {
	for c := conf.Deflate; c <= conf.Zstd; c++ {
		if strings.HasSuffix(path, Suffix(c)) {
			return c
		}
	}
	return conf.Uncompressed
}

// Suffix returns what a codec adds to a file's name, dot included.
func Suffix(c conf.Codec) string { return formats[c].suffix }
