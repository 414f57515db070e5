package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gomr/streaming"
)

// world plays the agents and the tasks for a scheduler, and checks each action
// against a plain account of its own.
type world struct {
	t      *testing.T
	random *rand.Rand
	job    Job

	agents   []AgentJoined
	load     map[AgentID]int
	running  []Start
	causes   map[Task][]string
	waiting  map[Task]bool // for a retry
	done     map[Task]bool
	started  [2]int // tasks, by phase
	finished [2]int
	lastSize int64
	phase    streaming.Phase
	shuffle  bool // asked for and not yet done
	ended    bool
	history  []Event
}

func TestSimulation(t *testing.T) {
	commits := 0
	const seeds = 2000
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			if simulate(t, random, random.IntN(30), random.IntN(8), 1+random.IntN(4), random.Float64()*0.3) {
				commits++
			}
		})
	}
	if commits < seeds/5 || commits > seeds*4/5 {
		t.Errorf("%d of %d jobs committed, so one kind of end is hardly tested", commits, seeds)
	}
}

func TestSimulationAtScale(t *testing.T) {
	if !simulate(t, rand.New(rand.NewPCG(1, 0)), 50_000, 5_000, 20, 0) {
		t.Error("a job without failures did not commit")
	}
}

func simulate(t *testing.T, random *rand.Rand, maps, reducers, agents int, failureRate float64) (committed bool) {
	limits := func() Limits { return Limits{Attempts: 1 + random.IntN(5), Memory: random.Int64N(4) * 30} }
	job := Job{MapSizes: make([]int64, maps), Reducers: reducers, Map: limits(), Reduce: limits()}
	for number := range job.MapSizes {
		job.MapSizes[number] = random.Int64N(10)
	}
	w := &world{
		t: t, random: random, job: job, lastSize: 10,
		load: map[AgentID]int{}, causes: map[Task][]string{}, waiting: map[Task]bool{}, done: map[Task]bool{},
	}
	scheduler := New(job)
	for !w.ended {
		event, wantAbort := w.next(agents, failureRate)
		actions := scheduler.Step(event)
		if wantAbort != nil {
			if len(actions) != 1 || actions[0] != *wantAbort {
				t.Fatalf("after %+v: got %+v, want %+v", event, actions, *wantAbort)
			}
			break
		}
		for _, action := range actions {
			w.obey(action)
		}
		w.checkNothingIdles()
	}
	for _, start := range w.running {
		if actions := scheduler.Step(Succeeded{start.Attempt}); len(actions) > 0 {
			t.Fatalf("%+v came after the end", actions)
		}
	}
	return w.ended
}

func (w *world) limits() Limits { return [2]Limits{w.job.Map, w.job.Reduce}[w.phase] }

func (w *world) tasks() int { return [2]int{len(w.job.MapSizes), w.job.Reducers}[w.phase] }

// next makes something happen, and says if it has to end the job.
func (w *world) next(agents int, failureRate float64) (Event, *Abort) {
	switch {
	case len(w.agents) == 0 || len(w.agents) < agents && w.random.IntN(4) == 0:
		joined := AgentJoined{Agent: AgentID(fmt.Sprint(len(w.agents))), Slots: 1 + w.random.IntN(4), Memory: 20 + w.random.Int64N(150)}
		w.agents = append(w.agents, joined)
		return joined, nil
	case len(w.history) > 0 && w.random.IntN(10) == 0:
		return w.history[w.random.IntN(len(w.history))], nil
	case w.shuffle:
		w.shuffle, w.phase = false, streaming.Reduce
		return Shuffled{}, nil
	case len(w.running) == 0:
		w.t.Fatal("the job has not ended, and nothing runs")
	}
	place := w.random.IntN(len(w.running))
	start := w.running[place]
	w.running = slices.Delete(w.running, place, place+1)
	w.load[start.Agent]--
	task := start.Attempt.Task
	if w.random.Float64() >= failureRate {
		w.done[task] = true
		w.finished[task.Phase]++
		w.history = append(w.history, Succeeded{start.Attempt})
		return Succeeded{start.Attempt}, nil
	}
	failed := Failed{Attempt: start.Attempt, Cause: fmt.Sprint(w.random.IntN(2)), Permanent: w.random.IntN(30) == 0}
	w.history = append(w.history, failed)
	repeats := slices.Contains(w.causes[task], failed.Cause)
	w.causes[task], w.waiting[task] = append(w.causes[task], failed.Cause), true
	switch {
	case failed.Permanent:
		return failed, &Abort{Permanent}
	case len(w.causes[task]) == w.limits().Attempts:
		return failed, &Abort{Exhausted}
	case repeats && w.finished[task.Phase] == 0:
		return failed, &Abort{Repeated}
	}
	return failed, nil
}

func (w *world) obey(action Action) {
	allDone := w.finished[w.phase] == w.tasks()
	last := w.phase == streaming.Reduce || w.job.Reducers == 0
	start, isStart := action.(Start)
	switch {
	case w.ended || w.shuffle:
		w.t.Fatalf("%#v came during the shuffle or after the end", action)
	case isStart:
		w.start(start)
	case action == Shuffle{} && allDone && !last:
		w.shuffle = true
	case action == Commit{} && allDone && last:
		w.ended = true
	default:
		w.t.Fatalf("%#v came with %d of %d tasks done", action, w.finished[w.phase], w.tasks())
	}
}

func (w *world) start(start Start) {
	task := start.Attempt.Task
	agent := w.agents[slices.IndexFunc(w.agents, func(a AgentJoined) bool { return a.Agent == start.Agent })]
	switch {
	case task.Phase != w.phase || w.done[task] || start.Attempt.Try != len(w.causes[task]):
		w.t.Fatalf("%+v is out of turn", start)
	case slices.ContainsFunc(w.running, func(other Start) bool { return other.Attempt.Task == task }):
		w.t.Fatalf("%+v runs twice", start)
	case !w.hasRoom(agent):
		w.t.Fatalf("%+v overloads %+v", start, agent)
	case start.Attempt.Try == 0 && len(w.waiting) > 0:
		w.t.Fatalf("%+v goes before a retry", start)
	}
	if start.Attempt.Try == 0 {
		w.started[task.Phase]++
		if task.Phase == streaming.Map {
			if w.job.MapSizes[task.Number] > w.lastSize {
				w.t.Fatalf("%+v follows a smaller map", start)
			}
			w.lastSize = w.job.MapSizes[task.Number]
		}
	}
	delete(w.waiting, task)
	w.running = append(w.running, start)
	w.load[start.Agent]++
}

func (w *world) hasRoom(agent AgentJoined) bool {
	load := w.load[agent.Agent]
	return load == 0 || load < agent.Slots && int64(load+1)*w.limits().Memory <= agent.Memory
}

func (w *world) checkNothingIdles() {
	if (len(w.waiting) > 0 || w.started[w.phase] < w.tasks()) && slices.ContainsFunc(w.agents, w.hasRoom) {
		w.t.Fatal("a task waits while an agent has room")
	}
}
