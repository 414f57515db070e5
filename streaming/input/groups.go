package input

import (
	"bytes"
	"fmt"
)

// lineGroups finds records of a fixed number of lines. It remembers how far it
// has come, so a record that takes many reads is searched once.
type lineGroups struct {
	lines int
	// followed says that the file goes on where the window ends.
	followed bool

	// These are offsets in the stream.
	blank    int64 // only line ends lie between the window's offset and this one
	searched int64
	seen     int // the line ends of the first record before searched
}

// find returns the size of the window's first record with its last line end,
// or 0 if the window holds no whole record. The blank lines that end a file are none.
func (g *lineGroups) find(w *window) (size int, err error) {
	data, text := w.data, int(max(g.blank-w.offset, 0))
	for text < len(data) && (data[text] == '\n' || data[text] == '\r') {
		text++
	}
	if g.blank = w.offset + int64(text); text == len(data) && (text == 0 || !g.followed) {
		return 0, nil
	}
	if g.searched <= w.offset {
		g.searched, g.seen = w.offset, 0
	}
	seen := g.seen
	for at := int(g.searched - w.offset); at < len(data); {
		if at = indexFrom(data, at, '\n') + 1; at <= len(data) {
			if seen++; seen == g.lines {
				return at, nil
			}
		}
	}
	if g.searched, g.seen = w.offset+int64(len(data)), seen; !w.eof {
		return 0, nil
	}
	if data[len(data)-1] != '\n' {
		seen++
	}
	if seen == g.lines {
		return len(data), nil
	}
	return 0, &lineError{offset: w.offset, err: fmt.Errorf(
		"the last record has only %d of the %d lines that `records: lines:%[2]d` asks for; the file is cut short, or has a stray or missing line",
		seen, g.lines)}
}

// trim returns as many of some whole lines as are sure to be whole records, and the number of those.
func (g *lineGroups) trim(lines []byte) ([]byte, int) {
	text := len(bytes.TrimRight(lines, "\n"))
	if text == 0 {
		return nil, 0
	}
	lines = lines[:text+1]
	count := bytes.Count(lines, []byte{'\n'})
	for range count % g.lines {
		lines = lines[:bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1]
	}
	return lines, count / g.lines
}
