package schedule

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gomr/streaming"
)

// lone plays one agent and its tasks for a scheduler. There every decision
// follows from the rules of order, and it checks each against a plain account of its own.
type lone struct {
	t      *testing.T
	random *rand.Rand
	steps  []*account

	agent     AgentJoined
	running   []Start
	preparing []Prepare
	causes    map[Task][]string
	ended     bool
	history   []Event
}

// account is what lone knows of a step.
type account struct {
	Step
	work         [2][]Work
	asked, ended bool
	// The rest is about the phase that was last asked for.
	phase          streaming.Phase
	ready          bool
	fresh, retries []int
	succeeded      int
}

type scale struct {
	steps, maps, reducers int
	failureRate           float64
}

func TestOrderOnOneAgent(t *testing.T) {
	commits := 0
	const seeds = 2000
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			if runAlone(t, random, scale{1 + random.IntN(5), random.IntN(20), random.IntN(8), random.Float64() * 0.15}) {
				commits++
			}
		})
	}
	if commits < seeds/5 || commits > seeds*4/5 {
		t.Errorf("%d of %d jobs committed, so one kind of end is hardly tested", commits, seeds)
	}
}

func TestOrderAtScale(t *testing.T) {
	if !runAlone(t, rand.New(rand.NewPCG(1, 0)), scale{steps: 3, maps: 30_000, reducers: 3_000}) {
		t.Error("a job without failures did not commit")
	}
}

func (w *lone) invent(most int) []Work {
	var kinds [2]Work // as in a join
	for number := range kinds {
		kinds[number] = Work{Attempts: 1 + w.random.IntN(5), Memory: w.random.Int64N(4) * 30, CPUs: w.random.IntN(4)}
	}
	work := make([]Work, w.random.IntN(most+1))
	for number := range work {
		work[number] = kinds[w.random.IntN(2)]
		work[number].Size, work[number].Done = w.random.Int64N(10), w.random.IntN(10) == 0
		work[number].Holders = []AgentID{"here"}
	}
	return work
}

func runAlone(t *testing.T, random *rand.Rand, size scale) (committed bool) {
	w := &lone{t: t, random: random, causes: map[Task][]string{}}
	var graph []Step
	for number := range size.steps {
		step := &account{work: [2][]Work{w.invent(size.maps), w.invent(size.reducers)}}
		step.Shuffles = len(step.work[streaming.Reduce]) > 0
		for earlier := range number {
			if random.IntN(3) == 0 {
				step.Needs = append(step.Needs, earlier)
			}
		}
		w.steps, graph = append(w.steps, step), append(graph, step.Step)
	}
	scheduler := New(graph)
	for !w.ended {
		event, wantAbort := w.next(size)
		actions := scheduler.Handle(0, event)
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
		if actions := scheduler.Handle(0, Succeeded{Attempt: start.Attempt}); len(actions) > 0 {
			t.Fatalf("%+v came after the end", actions)
		}
	}
	return w.ended
}

// next makes something happen, and says if it has to end the job.
func (w *lone) next(size scale) (Event, *Abort) {
	switch {
	case w.agent.Slots == 0:
		w.agent = AgentJoined{Agent: "here", Slots: 1 + w.random.IntN(6), Memory: 20 + w.random.Int64N(150)}
		return w.agent, nil
	case len(w.history) > 0 && w.random.IntN(10) == 0:
		return w.history[w.random.IntN(len(w.history))], nil
	case len(w.running)+len(w.preparing) == 0:
		w.t.Fatal("the job has not ended, and nothing is under way")
	}
	place := w.random.IntN(len(w.running) + len(w.preparing))
	if place >= len(w.running) {
		return w.prepare(place - len(w.running)), nil
	}
	attempt := w.running[place].Attempt
	w.running = slices.Delete(w.running, place, place+1)
	task, step := attempt.Task, w.steps[attempt.Step]
	if w.random.Float64() >= size.failureRate {
		step.succeeded++
		w.history = append(w.history, Succeeded{Attempt: attempt})
		return Succeeded{Attempt: attempt}, nil
	}
	failed := Failed{Attempt: attempt, Cause: fmt.Sprint(w.random.IntN(2)), Permanent: w.random.IntN(30) == 0}
	w.history = append(w.history, failed)
	repeats := slices.Contains(w.causes[task], failed.Cause)
	w.causes[task], step.retries = append(w.causes[task], failed.Cause), append(step.retries, task.Number)
	switch {
	case failed.Permanent:
		return failed, &Abort{Permanent, attempt}
	case len(w.causes[task]) == w.workOf(task).Attempts:
		return failed, &Abort{Exhausted, attempt}
	case repeats && step.succeeded == 0:
		return failed, &Abort{Repeated, attempt}
	}
	return failed, nil
}

func (w *lone) prepare(place int) Event {
	asked := w.preparing[place]
	w.preparing = slices.Delete(w.preparing, place, place+1)
	step := w.steps[asked.Step]
	work := step.work[asked.Phase]
	for size := int64(9); size >= 0; size-- {
		for number := range work {
			if work[number].Size == size && !work[number].Done {
				step.fresh = append(step.fresh, number)
			}
		}
	}
	step.ready, step.succeeded = true, len(work)-len(step.fresh)
	w.history = append(w.history, Prepared{Step: asked.Step, Phase: asked.Phase, Tasks: work})
	return w.history[len(w.history)-1]
}

func (w *lone) workOf(task Task) Work { return w.steps[task.Step].work[task.Phase][task.Number] }

func (a *account) phaseIsOver() bool {
	return a.ready && !a.ended && a.succeeded == len(a.work[a.phase])
}

func (w *lone) mayBegin(step *account) bool {
	return !step.asked && !slices.ContainsFunc(step.Needs, func(needed int) bool { return !w.steps[needed].ended })
}

func (w *lone) obey(action Action) {
	inTurn := !w.ended
	switch action := action.(type) {
	case Accept:
	case Start:
		w.start(action)
	case Prepare:
		step := w.steps[action.Step]
		if action.Phase == streaming.Map {
			inTurn = inTurn && w.mayBegin(step)
		} else {
			inTurn = inTurn && step.Shuffles && step.phase == streaming.Map && step.phaseIsOver()
		}
		step.asked, step.ready, step.phase, w.preparing = true, false, action.Phase, append(w.preparing, action)
	case Finish:
		step := w.steps[action.Step]
		inTurn = inTurn && step.phaseIsOver() && step.Shuffles == (step.phase == streaming.Reduce)
		step.ended = true
	default:
		inTurn = inTurn && action == Commit{} && !slices.ContainsFunc(w.steps, func(step *account) bool { return !step.ended })
		w.ended = true
	}
	if !inTurn {
		w.t.Fatalf("%#v is out of turn", action)
	}
}

// head returns the task that a step must start next.
func (w *lone) head(number int) (Task, bool) {
	step := w.steps[number]
	for _, queue := range [][]int{step.retries, step.fresh} {
		if len(queue) > 0 {
			return Task{number, step.phase, queue[0]}, true
		}
	}
	return Task{}, false
}

func (w *lone) start(start Start) {
	task, step := start.Attempt.Task, w.steps[start.Attempt.Step]
	if head, waits := w.head(task.Step); !waits || head != task || start.Attempt.Try != len(w.causes[task]) {
		w.t.Fatalf("%+v is out of turn", start)
	}
	if !w.mayStart(task) {
		w.t.Fatalf("%+v overloads %+v, or is in the way of an earlier step", start, w.agent)
	}
	w.checkNothingWaitsBefore(task.Step)
	if start.Attempt.Try > 0 {
		step.retries = step.retries[1:]
	} else {
		step.fresh = step.fresh[1:]
	}
	w.running = append(w.running, start)
}

// fit reports whether tasks can run on the agent beside its attempts of the steps after a given one.
func (w *lone) fit(after int, tasks ...Task) bool {
	for _, other := range w.running {
		if other.Attempt.Step > after {
			tasks = append(tasks, other.Attempt.Task)
		}
	}
	slots, memory := 0, int64(0)
	for _, task := range tasks {
		work := w.workOf(task)
		slots, memory = slots+max(work.CPUs, 1), memory+work.Memory
	}
	return len(tasks) == 1 || slots <= w.agent.Slots && memory <= w.agent.Memory
}

func (w *lone) mayStart(task Task) bool {
	for earlier := range task.Step {
		if head, waits := w.head(earlier); waits && !w.fit(earlier, head, task) {
			return false
		}
	}
	return w.fit(math.MinInt, task)
}

func (w *lone) checkNothingWaitsBefore(step int) {
	for number := range step {
		if head, waits := w.head(number); waits && w.mayStart(head) {
			w.t.Fatalf("%+v waits while the agent has room", head)
		}
	}
}

func (w *lone) checkNothingIdles() {
	w.checkNothingWaitsBefore(len(w.steps))
	for number, step := range w.steps {
		if w.mayBegin(step) || step.phaseIsOver() {
			w.t.Fatalf("step %d waits for nothing", number)
		}
	}
}
