package streaming

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

const (
	// maxStderrLine is the length at which a line of stderr is broken.
	maxStderrLine = 64 << 10
	// maxReportSize bounds a counter's group and name, and a status.
	maxReportSize = 1 << 10
	// A failure shows so much of the end of stderr.
	shownStderrBytes = 4 << 10
	shownStderrLines = 30
)

// reporter reads one program's stderr: it acts on reporter lines, and logs the rest.
type reporter struct {
	task     *task
	prefix   []byte
	partial  []byte // a line that has not ended
	last     tail
	counters map[string]*int64 // by "group,name"
	// Each kind of bad line is warned of once.
	malformed, tooMany bool
}

func newReporter(t *task) *reporter {
	return &reporter{task: t, prefix: []byte(t.step.ReporterPrefix)}
}

func (r *reporter) write(data []byte) {
	if len(r.partial) > 0 {
		if end := bytes.IndexByte(data, '\n'); end >= 0 {
			r.partial, data = append(r.partial, data[:end]...), data[end+1:]
			r.end()
		}
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	r.takeLines(data[:whole])
	if r.partial = append(r.partial, data[whole:]...); len(r.partial) >= maxStderrLine {
		r.end()
	}
}

// end ends the line in progress, if any.
func (r *reporter) end() {
	if len(r.partial) > 0 {
		r.takeLines(append(r.partial, '\n'))
		r.partial = r.partial[:0]
	}
}

func (r *reporter) takeLines(lines []byte) {
	for from := 0; ; {
		at := bytes.Index(lines[from:], r.prefix)
		if at < 0 {
			break
		}
		at += from
		end := at + bytes.IndexByte(lines[at:], '\n')
		if from = end + 1; (at == 0 || lines[at-1] == '\n') && end >= at+len(r.prefix) {
			r.log(lines[:at])
			r.report(lines[at+len(r.prefix) : end])
			lines, from = lines[end+1:], 0
		}
	}
	r.log(lines)
}

func (r *reporter) log(lines []byte) {
	if len(lines) > 0 {
		r.last.write(lines, shownStderrBytes)
		r.task.stderr.write(lines)
	}
}

// report acts on a reporter line, less its prefix.
func (r *reporter) report(line []byte) {
	if status, ok := bytes.CutPrefix(line, []byte("status:")); ok {
		r.task.observer.Status(string(trim(status[:min(len(status), maxReportSize)])))
		return
	}
	if counter, ok := bytes.CutPrefix(line, []byte("counter:")); ok && r.count(counter) || r.malformed {
		return
	}
	r.malformed = true
	r.task.warn(fmt.Sprintf("ignored the stderr line %q: the forms are %[2]scounter:GROUP,NAME,N and %[2]sstatus:TEXT",
		string(r.prefix)+string(line[:min(len(line), 100)]), r.prefix))
}

// count adds "GROUP,NAME,N", and says whether the text has that form.
func (r *reporter) count(text []byte) bool {
	text = bytes.TrimRight(trim(text), ",") // Java's split drops empty fields at the end
	comma := bytes.LastIndexByte(text, ',')
	if comma < 0 || comma > maxReportSize || bytes.Count(text, []byte{','}) != 2 {
		return false
	}
	n, err := strconv.ParseInt(string(text[comma+1:]), 10, 64)
	if err != nil {
		return false
	}
	total := r.counters[string(text[:comma])]
	switch {
	case total != nil:
		*total += n
	case len(r.counters) < MaxCounters:
		if r.counters == nil {
			r.counters = map[string]*int64{}
		}
		r.counters[string(text[:comma])] = new(n)
	case !r.tooMany:
		r.tooMany = true
		r.task.warn(fmt.Sprintf("a program reported more than %d counters; the others are ignored", MaxCounters))
	}
	return true
}

// trim drops what Java's trim does.
func trim(text []byte) []byte {
	return bytes.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}

func (r *reporter) addCounters(to Counters) {
	for key, total := range r.counters {
		group, name, _ := strings.Cut(key, ",")
		to.Add(group, name, *total)
	}
}

func (r *reporter) lastLines() string {
	lines := strings.Split(strings.TrimRight(string(r.last.lines(shownStderrBytes)), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-shownStderrLines):], "\n")
}
