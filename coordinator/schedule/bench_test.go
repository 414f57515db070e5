package schedule

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"gomr/streaming"
)

// largeJob plays 1,000 hosts, of which some are lost and launched again, as cheaply as it can.
type largeJob struct {
	b         *testing.B
	random    *rand.Rand
	scheduler *Scheduler
	now       time.Duration
	agenda    queue[timedEvent]
	agents    []AgentID

	events, starts int
	committed      bool
}

type timedEvent struct {
	at    time.Duration
	event Event
}

// BenchmarkLargeJob schedules 100,000 maps and 1,000 reducers on 1,000 hosts. Its
// figures include the play, and its peak is all the heap that the process has had.
func BenchmarkLargeJob(b *testing.B) {
	var job *largeJob
	for b.Loop() {
		job = &largeJob{
			b: b, random: rand.New(rand.NewPCG(1, 0)), scheduler: New([]Step{{Shuffles: true, Chunks: true, Printed: true}}),
			agenda: queue[timedEvent]{order: func(a, b timedEvent) int { return int(a.at - b.at) }}, agents: make([]AgentID, 1000),
		}
		job.run()
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "seconds")
	b.ReportMetric(float64(memory.HeapSys)/1e6, "peak-heap-MB")
	b.ReportMetric(float64(job.events), "events")
	b.ReportMetric(float64(job.starts), "attempts")
}

func (j *largeJob) after(delay time.Duration, event Event) {
	j.agenda.add(timedEvent{j.now + delay, event})
}

func (j *largeJob) launch(host int, delay time.Duration) {
	j.agents[host] = AgentID(fmt.Sprint(host, "@", j.now))
	j.after(delay, AgentJoined{Agent: j.agents[host], Host: fmt.Sprint(host), Slots: 8, Memory: 16 << 30})
}

func (j *largeJob) run() {
	for host := range j.agents {
		j.launch(host, 0)
	}
	j.after(tickPeriod, Tick{})
	for losses := 0; !j.committed; j.events++ {
		next := j.agenda.take()
		j.now = next.at
		for _, action := range j.scheduler.Handle(j.now, next.event) {
			j.obey(action)
		}
		if _, ticks := next.event.(Tick); !ticks {
			continue
		}
		j.after(tickPeriod, Tick{})
		if j.now%(15*time.Second) == 0 && losses < 50 {
			host := j.random.IntN(len(j.agents))
			j.after(0, AgentLost{Agent: j.agents[host]})
			j.launch(host, 2*time.Second)
			losses++
		}
	}
}

func (j *largeJob) obey(action Action) {
	switch action := action.(type) {
	case Prepare:
		work := make([]Work, map[streaming.Phase]int{streaming.Map: 100_000, streaming.Reduce: 1000}[action.Phase])
		for number := range work {
			work[number] = Work{Size: 100 + j.random.Int64N(50), Attempts: 4, Memory: 1 << 30, Speculate: true}
		}
		j.after(time.Millisecond, Prepared{Phase: action.Phase, Tasks: work})
	case Start:
		j.starts++
		j.play(action.Attempt)
	case Copy:
		j.after(time.Second, Copied{Copy: action.Copy, OK: true})
	case Commit:
		j.committed = true
	case Abort:
		j.b.Fatalf("%+v", action)
	}
}

func (j *largeJob) play(attempt Attempt) {
	length := 20*time.Second + time.Duration(j.random.Int64N(int64(10*time.Second)))
	switch luck := j.random.IntN(200); {
	case luck == 0 && attempt.Try == 0:
		j.after(length/2, Failed{Attempt: attempt, Cause: "flaky"})
		return
	case luck == 1:
		length *= 10
	}
	for step := 1; step < 10; step++ {
		j.after(length*time.Duration(step)/10, Progressed{Attempt: attempt, Share: float64(step) / 10})
	}
	j.after(length, Succeeded{Attempt: attempt})
}
