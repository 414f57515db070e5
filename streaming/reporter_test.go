package streaming

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
)

// heard is all that comes of a program's stderr.
type heard struct {
	Log, LastLines string
	Statuses       []string
	Counters       Counters
	Warnings       int
}

type listener struct {
	unobserved
	log      strings.Builder
	statuses []string
}

func (*listener) Progress(float64)      {}
func (l *listener) Status(text string)  { l.statuses = append(l.statuses, text) }
func (l *listener) Stderr(lines []byte) { l.log.Write(lines) }

func hear(stderr string, pieceSize int) heard {
	l, counters := &listener{}, Counters{}
	t := &task{step: &Step{Step: conf.Step{ReporterPrefix: "reporter:"}}, observer: l, stderr: stderrLog{observer: l}}
	r := newReporter(t)
	for piece := range slices.Chunk([]byte(stderr), pieceSize) {
		r.write(piece)
	}
	r.end()
	t.stderr.end()
	r.addCounters(counters)
	return heard{l.log.String(), r.lastLines(), l.statuses, counters, len(t.result.Warnings)}
}

const mixedStderr = "one\nreporter:counter:g,n,2\nsays reporter:counter:g,n,50\nreporter:status: half way \n" +
	"reporter:counter: g,n,+3,\r\nreporter:counter:g,n, 70\nreporter:counter:g,1\nlast"

func TestReporterLines(t *testing.T) {
	log := "one\nsays reporter:counter:g,n,50\nlast"
	want := heard{log + "\n", log, []string{"half way"}, Counters{"g": {"n": 5}}, 1}
	if diff := cmp.Diff(want, hear(mixedStderr, 1000)); diff != "" {
		t.Error(diff)
	}
}

func TestAFloodKeepsItsStartAndItsEnd(t *testing.T) {
	const line, lines = len("0000000\n"), 500_000
	var flood strings.Builder
	for i := range lines {
		fmt.Fprintf(&flood, "%07d\n", i)
	}
	all := flood.String()
	got := hear(all, 50_001)
	if want := all[:keptStderr] + fmt.Sprintf("[%d bytes of stderr left out]\n", len(all)-2*keptStderr) + all[len(all)-keptStderr:]; got.Log != want {
		t.Errorf("the log has %d bytes, want %d", len(got.Log), len(want))
	}
	if want := all[len(all)-shownStderrLines*line : len(all)-1]; got.LastLines != want {
		t.Errorf("the last lines are %q", got.LastLines)
	}
}

func FuzzReporter(f *testing.F) {
	f.Add(mixedStderr, uint8(3))
	f.Fuzz(func(t *testing.T, stderr string, pieceSize uint8) {
		stderr = stderr[:min(len(stderr), maxStderrLine-1)]
		if diff := cmp.Diff(hear(stderr, len(stderr)+1), hear(stderr, int(pieceSize)+1)); diff != "" {
			t.Errorf("the size of reads changed the result:\n%s", diff)
		}
	})
}
