package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/streaming"
)

const (
	// barsDelay is how long a job runs before bars are drawn, so that a tiny one pays nothing.
	barsDelay = 200 * time.Millisecond
	// linePeriod is the least time between two plain lines of progress.
	linePeriod = 3 * time.Second
	// stderrBudget bounds the bytes of the tasks' stderr that one job passes on.
	stderrBudget = 1 << 20
	// statusLength is the most characters of a status that are shown.
	statusLength = 120
)

// display shows a running job on stderr. It is a [coordinator.Observer].
type display struct {
	job      *conf.Step
	verbose  bool
	terminal bool
	// progress is outside the mutex, since bars read it while a write waits for them.
	progress atomic.Pointer[coordinator.Progress]

	mutex      sync.Mutex
	out        io.Writer // stderr, or the bars while they are drawn
	bars       *bars
	timer      *time.Timer
	closed     bool
	lastLine   string
	logs       string
	stderrLeft int // negative once the user has been told of the cut
}

func newDisplay(stderr io.Writer, job *conf.Step, verbose bool) *display {
	file, isFile := stderr.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	d := &display{job: job, verbose: verbose, terminal: terminal, out: stderr, stderrLeft: stderrBudget}
	d.progress.Store(&coordinator.Progress{})
	return d
}

func (d *display) Planned(plan coordinator.Plan) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.logs = plan.Logs
	if d.verbose {
		say(d.out, describePlan(d.job, plan))
	}
	if d.terminal {
		d.timer = time.AfterFunc(barsDelay, d.startBars)
	} else {
		d.timer = time.AfterFunc(linePeriod, d.printProgress)
	}
}

func (d *display) Progress(progress coordinator.Progress) { d.progress.Store(&progress) }

// Stderr puts the task's name before each line, which tells interleaved tasks
// apart and keeps any line from passing for one of gomr's.
func (d *display) Stderr(task string, lines []byte) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.stderrLeft < 0 {
		return
	}
	var p page
	for line := range strings.Lines(string(lines)) {
		line = "[" + task + "] " + defuseHeader(escapeKeepingTabs(withoutLineEnd(line)))
		if d.stderrLeft -= len(line) + 1; d.stderrLeft < 0 {
			notice := "gomr: no more of the tasks' stderr is shown"
			if d.logs != "" {
				notice += "; their logs are in " + showPath(d.job.Dir, d.logs)
			}
			p.line(notice)
			break
		}
		p.line(line)
	}
	say(d.out, p.String())
}

func (d *display) Retrying(failure *coordinator.TaskError) {
	d.print(escape(failure.Error()) + "; trying again\n")
}

func (d *display) Warning(text string) { d.print("gomr: warning: " + escape(text) + "\n") }

func (d *display) print(text string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	say(d.out, text)
}

// close takes the bars away. The display prints nothing after it.
func (d *display) close() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closed = true
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.bars != nil {
		d.bars.close()
	}
	d.out = io.Discard
}

func (d *display) startBars() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if !d.closed {
		d.bars = drawBars(d.out, phasesOf(d.job), d.progress.Load)
		d.out = d.bars
	}
}

func (d *display) printProgress() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return
	}
	progress := d.progress.Load()
	phase := streaming.Map
	if maps := progress.Phases[phase]; maps.Done == maps.Total && progress.Phases[streaming.Reduce].Total > 0 {
		phase = streaming.Reduce
	}
	current := progress.Phases[phase]
	line := fmt.Sprintf("%s %d%%, %s\n", phase, percent(current), doneAndStatus(current))
	if line != d.lastLine {
		say(d.out, line)
		d.lastLine = line
	}
	d.timer.Reset(linePeriod)
}

func phasesOf(job *conf.Step) []streaming.Phase {
	if job.Reducers == 0 {
		return []streaming.Phase{streaming.Map}
	}
	return []streaming.Phase{streaming.Map, streaming.Reduce}
}

// percent is 100 only when every task is done: having read its input, one may work on.
func percent(phase coordinator.PhaseProgress) int {
	if phase.Total > 0 && phase.Done == phase.Total {
		return 100
	}
	return min(int(100*phase.Share), 99)
}

func doneAndStatus(phase coordinator.PhaseProgress) string {
	text := fmt.Sprintf("%s of %s done", humanize.Comma(int64(phase.Done)), humanize.Comma(int64(phase.Total)))
	if phase.Status != "" && phase.Done < phase.Total {
		text += ": " + defuseHeader(escape(fmt.Sprintf("%.*s", statusLength, phase.Status)))
	}
	return text
}
