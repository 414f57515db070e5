package test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var firstCrashSeed = flag.Int("crash-seed", 1, "the first seed of the crash tests")

func TestCrashes(t *testing.T) { runCrashes(t, *firstCrashSeed, 2, 1) }

// runCrashes gives each seed a cluster. There it kills each victim at so many points of each
// operation. The seed chooses the points, as shares of the time that the operation has taken before.
func runCrashes(t *testing.T, firstSeed, seeds, points int) {
	t.Parallel()
	for seed := firstSeed; seed < firstSeed+seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := newCrashes(t, seed)
			spans := c.round("", 0)
			for point := range points {
				for _, aim := range []string{"put", "mv", "commit"} {
					for _, victim := range []string{"head", "agent", "writers"} {
						delay := time.Duration((float64(point) + c.random.Float64()) / float64(points) * float64(spans[aim]))
						t.Logf("round %d: the %s, %v into a %s of %v", c.rounds+1, victim, delay, aim, spans[aim])
						if c.round(victim, delay); t.Failed() {
							t.Fatalf("the end of the head's log:\n%s", c.logTail())
						}
					}
				}
			}
			c.finish()
		})
	}
}

var noHead = regexp.MustCompile("^gomr: the (head of the )?cluster lab (is down|has gone).*`gomr cluster up --cluster lab`.*\n$")

// commitJob's reducers wait, once they have done their work, until the FIFO "gate" ends.
const commitJob = `
params: {out: none}
input: gomr:///in
reduce: |
  cat; [ ! -p "$SIGNALS/gate" ] || { echo here >>"$SIGNALS/gate.reached"; cat; } <"$SIGNALS/gate" || true
reducers: 3
speculate: false
output: ${out}
`

// crashes is a cluster that goes through rounds. In each, four commands run side by side: one puts a
// folder, one replaces a file, one moves many names, and a job commits its output.
type crashes struct {
	*lab
	random *rand.Rand
	rounds int

	// output is what the job writes, moved the files that are moved about, and replaced the content of that file.
	output, moved map[string]string
	replaced      string
	// seen has each folder that has been read and is to stay as it was.
	seen map[string]map[string]string
}

func newCrashes(t *testing.T, seed int) *crashes {
	t.Helper()
	c := &crashes{
		lab:    startLab(t, settings{"replication": 2 + seed%2}),
		random: rand.New(rand.NewPCG(uint64(seed), 0)), moved: map[string]string{}, seen: map[string]map[string]string{},
	}
	for i := range 10 {
		c.moved[fmt.Sprint("file", i)] = noise(i, 10)
	}
	for i := range 6 {
		c.moved[fmt.Sprintf("folder%d/%d", i/2, i)] = noise(i, 20)
	}
	c.put("gomr:///moved/0", c.moved)
	c.put("gomr:///replaced", map[string]string{"file": c.replaced})
	c.put("gomr:///in", map[string]string{"table": table(3000)})
	c.write("job.yaml", commitJob)
	c.run("job.yaml", "out=out", "--cluster", "none")
	c.output = contents(t, c.path("out"))
	return c
}

// startJob returns once the job has only its commit to do, with the function that lets it go on.
func (c *crashes) startJob(job *exec.Cmd) (wait func() result, open func()) {
	c.t.Helper()
	gate := filepath.Join(c.signals, "gate")
	must(c.t, unix.Mkfifo(gate, 0o600))
	held, err := os.OpenFile(gate, os.O_RDWR, 0)
	must(c.t, err)
	wait = c.start(job)
	eventually(c.t, "the reducers are at the gate", func() bool { return len(c.reached("gate")) >= 3 })
	c.resume("gate.reached")
	return wait, func() {
		c.resume("gate")
		must(c.t, held.Close())
	}
}

// round kills a victim, unless that is "", after a delay. It checks what is left, and returns how long each command took.
func (c *crashes) round(victim string, delay time.Duration) map[string]time.Duration {
	c.t.Helper()
	c.rounds++
	files, replacement := someFiles(c.rounds*10), noise(c.rounds, chunkSize+1)
	c.write("replacement", replacement)
	putTo, outputTo, moveTo := fmt.Sprint("gomr:///put/", c.rounds), fmt.Sprint("gomr:///out/", c.rounds), fmt.Sprint("gomr:///moved/", c.rounds, "/")
	commands := map[string]*exec.Cmd{
		"put":     c.command("gomr", "fs", "put", c.writeFiles(files), putTo),
		"replace": c.command("gomr", "fs", "put", "--force", "replacement", "gomr:///replaced/file"),
		"mv":      c.command("gomr", "fs", "mv", "gomr:///moved/*/*", moveTo),
		"commit":  c.command("gomr", "run", "job.yaml", "out="+outputTo),
	}
	jobEnds, open := c.startJob(commands["commit"])
	status := c.status()
	agent := status.Hosts[c.random.IntN(len(status.Hosts))]
	driver := onlyChild(c.t, commands["commit"].Process.Pid)

	waits := map[string]func() result{"commit": jobEnds}
	for _, name := range []string{"put", "replace", "mv"} {
		waits[name] = c.start(commands[name])
	}
	open()
	began := time.Now()
	results, spans := map[string]result{}, map[string]time.Duration{}
	var ending sync.WaitGroup
	var noting sync.Mutex
	time.Sleep(delay)
	// No command has been waited for yet, so its id is still its own.
	switch victim {
	case "head":
		c.kill(status.Head.PID)
		c.up()
	case "agent":
		c.kill(agent.PID)
		eventually(c.t, "the agent is missed", func() bool { return c.agents()[agent.Name] != agent.PID })
		c.up()
	case "writers":
		killAtOnce(driver, commands["commit"].Process.Pid, commands["put"].Process.Pid, commands["replace"].Process.Pid, commands["mv"].Process.Pid)
	}
	for name, wait := range waits {
		ending.Go(func() {
			r := wait()
			noting.Lock()
			defer noting.Unlock()
			results[name], spans[name] = r, time.Since(began)
		})
	}
	ending.Wait()

	// Only a command that is killed, or that the head has not yet taken, may fail.
	for name, r := range results {
		killed := victim == "writers" && r.status == -1
		tooLate := victim == "head" && name != "commit" && r.status == 1 && noHead.MatchString(r.stderr)
		if r.status != 0 && !killed && !tooLate {
			c.t.Errorf("%s: exit status %d; stderr:\n%s", name, r.status, r.tail())
		}
	}
	// A dead writer's last call takes effect before a later one's does.
	c.do("fs", "mkdir", "-p", fmt.Sprint("gomr:///after/", c.rounds))
	c.checkPut(putTo, files, results["put"].status == 0)
	c.checkOutput(outputTo, results["commit"].status == 0)
	c.checkReplaced(replacement, results["replace"].status == 0)
	c.checkMoved(results["mv"].status == 0)
	return spans
}

func (c *crashes) checkPut(folder string, files map[string]string, acknowledged bool) {
	c.t.Helper()
	got := c.get(folder)
	if !acknowledged {
		maps.DeleteFunc(files, func(name, _ string) bool { _, there := got[name]; return !there })
	}
	wantSameContents(c.t, folder, files, got)
	c.seen[folder] = got
}

func (c *crashes) checkOutput(folder string, acknowledged bool) {
	c.t.Helper()
	got := c.get(folder)
	if got != nil || acknowledged {
		wantSameContents(c.t, folder, c.output, got)
	}
	c.seen[folder] = got
}

func (c *crashes) checkReplaced(replacement string, acknowledged bool) {
	c.t.Helper()
	got := c.do("fs", "cat", "gomr:///replaced/file").stdout
	if acknowledged || got != c.replaced {
		wantSameText(c.t, "the file that is replaced", replacement, got)
	}
	c.replaced = got
}

// checkMoved checks that each name is in one round's folder, with all that was beneath it.
func (c *crashes) checkMoved(acknowledged bool) {
	c.t.Helper()
	got, rounds := map[string]string{}, map[string]string{}
	for name, content := range c.get("gomr:///moved") {
		round, within, _ := strings.Cut(name, "/")
		top, _, _ := strings.Cut(within, "/")
		if other, found := rounds[top]; found && other != round {
			c.t.Errorf("%s is in both %s and %s", top, path.Join("moved", other), path.Join("moved", round))
		} else if acknowledged && round != fmt.Sprint(c.rounds) {
			c.t.Errorf("%s has not been moved", name)
		}
		got[within], rounds[top] = content, round
	}
	wantSameContents(c.t, "what is moved", c.moved, got)
}

// finish checks that all that has been seen outlasts one more crash.
func (c *crashes) finish() {
	c.t.Helper()
	c.killHead()
	c.up()
	c.do("fs", "fsck", "--verify")
	c.awaitHealth()
	for _, folder := range slices.Sorted(maps.Keys(c.seen)) {
		c.wantFiles(folder, c.seen[folder])
	}
	c.checkReplaced(c.replaced, true)
	c.checkMoved(false)
}
