package streaming

import (
	"bytes"
	"fmt"
)

// keptStderr is how much of an attempt's stderr is kept, at its start and at its end.
const keptStderr = 1 << 20

// stderrLog passes on the start of an attempt's stderr at once, and its end at the end.
type stderrLog struct {
	observer Observer
	passed   int
	rest     tail
}

// write takes whole lines.
func (l *stderrLog) write(lines []byte) {
	if l.rest.total == 0 {
		head := lines
		if room := keptStderr - l.passed; len(head) > room {
			head = head[:bytes.LastIndexByte(head[:room], '\n')+1]
		}
		if len(head) > 0 {
			l.observer.Stderr(head)
		}
		l.passed += len(head)
		lines = lines[len(head):]
	}
	l.rest.write(lines, keptStderr)
}

func (l *stderrLog) end() {
	lines := l.rest.lines(keptStderr)
	if lost := l.rest.total - int64(len(lines)); lost > 0 {
		l.observer.Stderr(fmt.Appendf(nil, "[%d bytes of stderr left out]\n", lost))
	}
	if len(lines) > 0 {
		l.observer.Stderr(lines)
	}
}

// tail remembers the end of a stream of lines. Give it the same limit in every call.
type tail struct {
	kept  []byte
	total int64
}

func (t *tail) write(lines []byte, limit int) {
	t.total += int64(len(lines))
	// One byte more than the limit shows whether a line starts at the limit.
	lines = lines[max(0, len(lines)-limit-1):]
	if len(t.kept)+len(lines) > 2*(limit+1) {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-limit-1:])]
	}
	t.kept = append(t.kept, lines...)
}

// lines returns the last whole lines that fit in limit, or else the end of the last.
func (t *tail) lines(limit int) []byte {
	if len(t.kept) <= limit {
		return t.kept
	}
	end := t.kept[len(t.kept)-limit-1:]
	return end[max(bytes.IndexByte(end[:limit], '\n'), 0)+1:]
}
