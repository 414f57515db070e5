package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// The points of a drill's job, in order.
const (
	atMaps    = "maps"
	atReduces = "reduces"
	// betweenSteps is when the first step has finished, and the last, which reads it, has not begun.
	betweenSteps = "between"
	atTheEnd     = "end"
)

const drillJob = `
steps:
  - name: first
    input: in
    map: ./point.sh maps
    reduce: ./point.sh reduces
    reducers: 6
    %s
  - name: pause
    input: step:first
    map: ./point.sh between | wc -l
  - name: last
    input: step:first
    files: {counts: "step:pause"}
    map: awk '{ print $2 "\t" $1 "\t" $3 }'
    reduce: ./point.sh end; cat counts
    reducers: 6
    output: out
`

// pointScript copies its input. Before that it says where it runs, starts a process
// that only gomr will end, and waits while its point is held.
const pointScript = `
	sleep 200 </dev/null >/dev/null 2>&1 3>&- 4>&- &
	echo "$NODE" >>"$SIGNALS/$1.reached"
	while [ -e "$SIGNALS/$1.held" ]; do sleep 0.05; done
	[ ! -e "$SIGNALS/$1.spoilt" ] || echo spoilt
	exec cat`

// A drill is a job of three steps on a cluster, which stops at each point until
// the test lets it go on. Every host runs one task at a time.
type drill struct {
	*cluster
	// clean has run the same job with no hosts.
	clean  *sandbox
	ahead  []string // the points that are still held
	pid    int
	wait   func() result
	tasks  lifeline
	victim *host
}

// newDrill writes the job. The first step gets any further field.
func newDrill(c *cluster, field string) *drill {
	c.t.Helper()
	d := &drill{cluster: c, clean: newSandbox(c.t), victim: c.hosts[1], ahead: []string{atMaps, atReduces, betweenSteps, atTheEnd}}
	for _, s := range []*sandbox{d.clean, c.sandbox} {
		for i := range 6 {
			s.write(fmt.Sprint("in/", i), table(5000+i))
		}
		s.script("point.sh", holdLifeline+pointScript)
		s.write("job.yaml", fmt.Sprintf(drillJob, field))
		d.tasks = s.watchTasks()
	}
	d.clean.run("job.yaml")
	for _, point := range d.ahead {
		d.signal(point + ".held")
	}
	return d
}

// startDrill starts the usual job, with any further options.
func startDrill(c *cluster, options ...string) *drill {
	c.t.Helper()
	return newDrill(c, "").begin(options...)
}

func (d *drill) begin(options ...string) *drill {
	d.t.Helper()
	cmd := d.command("gomr", append([]string{"run", "job.yaml", "--slots", "1"}, options...)...)
	d.wait = d.start(cmd)
	d.pid = cmd.Process.Pid
	return d
}

func (s *sandbox) signal(name string) {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.signals, name), nil, 0o644))
}

// reached returns the host of each task that has come to a point.
func (s *sandbox) reached(point string) []string {
	s.t.Helper()
	path := filepath.Join(s.signals, point+".reached")
	if !exists(s.t, path) {
		return nil
	}
	return strings.Fields(readFile(s.t, path))
}

// runTo lets the job go on until each of some hosts, or of all, has a task that waits at a point.
func (d *drill) runTo(point string, hosts ...*host) *drill {
	d.t.Helper()
	if hosts == nil {
		hosts = d.hosts
	}
	for {
		eventually(d.t, "the hosts have reached "+d.ahead[0], func() bool {
			there := d.reached(d.ahead[0])
			return !slices.ContainsFunc(hosts, func(h *host) bool { return !slices.Contains(there, h.name) })
		})
		if d.ahead[0] == point {
			return d
		}
		d.resume(d.ahead[0] + ".held")
		d.ahead = d.ahead[1:]
	}
}

// release lets the job run to its end.
func (d *drill) release() result {
	d.t.Helper()
	for _, point := range d.ahead {
		d.resume(point + ".held")
	}
	d.ahead = nil
	r := d.wait()
	r.wantNoWords("goroutine ", "broken pipe")
	return r
}

// survives checks that the job goes on to write what the clean run wrote, and leaves no process.
func (d *drill) survives() result {
	d.t.Helper()
	r := d.release()
	r.wantStatus(0)
	d.wantSameFiles(d.clean)
	d.wantNoProcess(time.Now())
	d.tasks.waitUntilGone()
	return r
}

// fails checks that the job goes on to fail, and leaves no output and no process.
func (d *drill) fails() result {
	d.t.Helper()
	r := d.release()
	r.wantStatus(1)
	d.wantNoOutput()
	d.wantNoProcess(time.Now())
	d.tasks.waitUntilGone()
	return r
}

func (d *drill) wantNoOutput() {
	d.t.Helper()
	if exists(d.t, d.path("out")) {
		d.t.Errorf("the job has left an output")
	}
}

// garbled is a command that runs the one after it, and flips a bit on its way to or from
// a host when the test signals to-HOST or from-HOST.
func garbled(host string) string {
	return fmt.Sprintf(`garble "$SIGNALS/to-%s" "$SIGNALS/from-%[1]s" `, host)
}

// garbleLink flips a bit of the data that goes "to" or comes "from" a host's agent.
func garbleLink(c *cluster, way string) {
	c.t.Helper()
	launcher := filepath.Join(c.signals, "launcher")
	writeProgram(c.t, launcher, "exec "+garbled("$1")+c.launcher+` "$1"`)
	// With no network, all that tasks read and write crosses the links.
	d := startDrill(c, "--launcher", launcher+" {host}", "--network", "none").runTo(atReduces)
	d.signal(way + "-node2")
	d.survives().wantReason("node2", `checksum|corrupt|damaged|garbled`)
}

func TestKilledAgent(t *testing.T) {
	t.Parallel()
	for _, point := range []string{atMaps, atReduces, betweenSteps, atTheEnd} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			d := startDrill(newCluster(t)).runTo(point)
			d.victim.killWorker()
			r := d.survives()
			r.wantReason("node2", "lost")
			// A finished step has two copies, so none of it is done again.
			if maps := len(d.reached(atMaps)); (point == betweenSteps || point == atTheEnd) && maps != 6 {
				t.Errorf("the first step's mapper ran %d times, want 6:\n%s", maps, r.tail())
			}
		})
	}
}

func TestKilledAgentIsLaunchedAgain(t *testing.T) {
	t.Parallel()
	d := startDrill(newCluster(t)).runTo(atMaps)
	d.victim.killWorker()
	d.runTo(atTheEnd).survives()
}

func TestEveryHostIsLost(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	launcher := filepath.Join(c.signals, "launcher")
	writeProgram(t, launcher, `mkdir "$SIGNALS/$1" 2>/dev/null || { echo no such pod >&2; exit 1; }; exec `+c.launcher+` "$1"`)
	d := startDrill(c, "--launcher", launcher+" {host}").runTo(atReduces)
	for _, h := range d.hosts {
		h.killWorker()
	}
	d.fails().wantWords(`every host has been lost`, `node3.*no such pod`)
}

func TestRelayWhereThereIsNoNetwork(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	startDrill(c, "--network", "none").runTo(atTheEnd).survives().wantWords(`relayed`)
	c.wantNothingLeft()
}

func TestCommandLauncher(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.env = append(c.env, "GOMR_SSH_CONFIG="+os.DevNull, "GOMR_LAUNCHER="+c.launcher+" {host}")
	startDrill(c).runTo(atTheEnd).survives().wantNoWords(`relayed`)
	c.wantNothingLeft()
}

func TestFlippedBitOnALink(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"to", "from"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			garbleLink(newCluster(t), way)
		})
	}
}

// A random mapper sends a line to another reducer each time that it runs. If reducers
// that have finished were to stay, some lines would be lost and others doubled.
func TestRandomMapperAfterALoss(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	const lines = 6000
	for i, part := range slices.Collect(slices.Chunk(linesOf(numbers(lines)), lines/6)) {
		c.write(fmt.Sprint("in/", i), strings.Join(part, "\n")+"\n")
	}
	c.script("point.sh", pointScript)
	c.write("job.yaml", `
input: in
map: ./point.sh maps | awk -v seed=$(od -An -N3 -tu4 /dev/urandom | tr -d ' ') 'BEGIN { srand(seed) } { print rand() "\t" $0 }'
reduce: |
  if mkdir "$SIGNALS/$NODE" 2>/dev/null; then cut -f2; else ./point.sh reduces | cut -f2; fi
reducers: 9
output: out
`)
	d := &drill{cluster: c, ahead: []string{atMaps, atReduces}}
	c.signal(atMaps + ".held")
	c.signal(atReduces + ".held")
	// Each host has then finished one reducer.
	d.begin().runTo(atReduces)
	c.hosts[1].killWorker()
	d.release().wantStatus(0)
	c.shell("sort -n out/part-*").wantStdout(numbers(lines))
}

func TestStragglerGetsATwin(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	tasks := c.watchTasks()
	for i := range 9 {
		c.write(fmt.Sprint("in/", i), fmt.Sprintln(i+1))
	}
	c.script("map.sh", holdLifeline+`echo reporter:counter:job,mappers,1 >&2
		if [ "${GOMR_INPUT_FILE##*/}" = 4 ] && mkdir "$SIGNALS/slow"; then echo slow; sleep 200; fi; cat`)
	c.run("-i", "in", "-m", "./map.sh", "-r", "cat", "-o", "out", "--summary", "summary.json")
	c.wantOutput(numbers(9))
	wantEqual(t, "the mappers that count", 9, c.summary().Steps[0].Counters["job"]["mappers"])
	tasks.waitUntilGone()
}
