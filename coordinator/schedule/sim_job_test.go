package schedule

import (
	"fmt"
	"slices"
	"time"

	"gomr/streaming"
)

var phases = []streaming.Phase{streaming.Map, streaming.Reduce, streaming.Expand}

type simStep struct {
	Step
	number int
	// tasks, asked, closed and proven are indexed by phase.
	tasks                 [3][]*simTask
	asked, closed, proven [3]bool
	finished              bool
}

type simTask struct {
	Work
	id   Task
	step *simStep
	// Its program may give other records each time, always fail, or kill its agent.
	random, doomed, killer bool
	// pieces is how many an expansion has yet to yield.
	pieces int

	tries    int
	running  []*simAttempt
	winner   *simOutput
	digest   uint64
	failures []*simAttempt
	// failedOn is the host of its last attempt, if that failed.
	failedOn *simHost
	// crashes counts the agents that were lost under it, and upsets the other times that it or its output was.
	crashes, upsets int
}

type simAttempt struct {
	Start
	task  *simTask
	agent *simAgent
	began time.Duration
	// lastResort says that its host was aside when it began.
	lastResort bool
	inputs     []wanted
	output     *simOutput
	cause      string
}

// simOutput is an attempt's result, with its lineage.
type simOutput struct {
	id        Attempt
	task      *simTask
	digest    uint64
	hasChunks bool
	// read has the digest of each map output that a reducer was given.
	read []uint64
	// The scheduler has been told that holders have it, that the copies of
	// reported and maybeReported are bad, and that spent have had their turn.
	holders, reported, maybeReported, spent []*simAgent
}

func (w *world) inventJob() {
	for number := range 1 + w.random.IntN(4) {
		step := &simStep{number: number, Step: Step{Shuffles: w.chance(0.7), Chunks: w.chance(0.3)}}
		step.Printed = step.Chunks && w.chance(0.7)
		for _, earlier := range w.steps {
			if w.chance(0.5) {
				step.Needs, earlier.Chunks = append(step.Needs, earlier.number), earlier.Chunks || w.chance(0.8)
			}
		}
		w.steps = append(w.steps, step)
	}
}

func (w *world) graph() (graph []Step) {
	for _, step := range w.steps {
		graph = append(graph, step.Step)
	}
	return graph
}

func (s *simStep) parts() []*simTask {
	if s.Shuffles {
		return s.tasks[streaming.Reduce]
	}
	return s.tasks[streaming.Map]
}

func (t *simTask) writesParts() bool { return slices.Contains(t.step.parts(), t) }

func (t *simTask) waits() bool { return t.winner == nil && len(t.running) == 0 }

func (w *world) task(id Task) *simTask { return w.steps[id.Step].tasks[id.Phase][id.Number] }

func (w *world) inventTask(step *simStep, phase streaming.Phase, reads ...Task) Work {
	c := w.climate
	t := &simTask{
		id: Task{step.number, phase, len(step.tasks[phase])}, step: step,
		random: phase == streaming.Map && w.chance(0.3), doomed: w.chance(c.doomed), killer: w.chance(c.killers),
		Work: Work{
			Size: 1 + w.random.Int64N(3), Reads: reads, Attempts: pick(w, 2, 4, 4), Speculate: w.chance(0.9),
			Memory: pick[int64](w, 0, 0, 0, 30, 80, 300), CPUs: pick(w, 0, 1, 1, 1, 2, 5),
		},
	}
	if phase == streaming.Map && len(reads) == 0 && w.seed%3 == 0 {
		t.Near = slices.Compact([]string{pick(w, w.hosts...).name, pick(w, "absent", pick(w, w.hosts...).name)})
	}
	step.tasks[phase] = append(step.tasks[phase], t)
	if live := w.liveAgents(); len(w.agents) > 0 && w.seed%4 == 0 && w.chance(0.4) {
		t.Done, t.Digest, t.tries = true, w.digestOf(t), 1
		output := w.newOutput(t, Attempt{Task: t.id}, t.Digest)
		holder := pick(w, w.agents...)
		if t.writesParts() && w.chance(0.2) {
			output.hasChunks = false
		} else if t.Holders = []AgentID{holder.id}; slices.Contains(live, holder) {
			holder.chunks[output.id] = true
			output.holders, output.spent = []*simAgent{holder}, []*simAgent{holder}
		}
		t.winner, t.digest, step.proven[phase] = output, t.Digest, true
	}
	return t.Work
}

func (w *world) digestOf(t *simTask) uint64 {
	if t.random {
		return w.random.Uint64N(3)
	}
	return 7
}

func (w *world) newOutput(t *simTask, id Attempt, digest uint64) *simOutput {
	output := &simOutput{id: id, task: t, digest: digest, hasChunks: !t.writesParts() || t.step.Chunks}
	if id.Phase == streaming.Reduce {
		for _, m := range t.step.tasks[streaming.Map] {
			output.read = append(output.read, m.winner.digest)
		}
	}
	w.outputs[id] = output
	return output
}

// prepare makes up a phase's first tasks.
func (w *world) prepare(step *simStep, phase streaming.Phase) {
	event := Prepared{Step: step.number, Phase: phase}
	var parts []Task
	if phase == streaming.Map {
		for _, needed := range step.Needs {
			for _, part := range w.steps[needed].parts() {
				parts = append(parts, part.id)
			}
		}
		for range pick(w, 0, 0, 1, 2) {
			event.Expansions, event.More = append(event.Expansions, w.inventTask(step, streaming.Expand, w.some(parts)...)), true
		}
	}
	for range w.random.IntN([]int{12, 6}[phase]) {
		event.Tasks = append(event.Tasks, w.inventTask(step, phase, w.some(parts)...))
	}
	if step.closed[phase] = !event.More; event.More {
		for _, expansion := range step.tasks[streaming.Expand] {
			if expansion.pieces = 1 + w.random.IntN(4); expansion.Done {
				w.after(0, func() { w.yield(expansion, expansion.pieces) })
			}
		}
	}
	w.tell(event)
}

func (w *world) some(tasks []Task) (chosen []Task) {
	for range min(len(tasks), w.random.IntN(3)) {
		chosen = append(chosen, pick(w, tasks...))
	}
	return chosen
}

// yield adds the maps for some of an expansion's pieces.
func (w *world) yield(expansion *simTask, pieces int) {
	step := expansion.step
	if pieces = min(pieces, expansion.pieces); pieces == 0 {
		return
	}
	expansion.pieces -= pieces
	event := Prepared{Step: step.number, More: slices.ContainsFunc(step.tasks[streaming.Expand], func(t *simTask) bool { return t.pieces > 0 })}
	for range pieces {
		event.Tasks = append(event.Tasks, w.inventTask(step, streaming.Map, expansion.id))
	}
	step.closed[streaming.Map] = !event.More
	w.tell(event)
}

// play runs an attempt on its agent. One that is killed may still be heard from.
func (w *world) play(a *simAttempt) {
	c, t := w.climate, a.task
	length := c.pace*time.Duration(t.Size)/4 + w.upTo(c.pace/2)
	steps := 3
	if w.chance(c.stragglers) {
		length *= 10
	} else if w.chance(c.hangs) {
		length, steps = length+time.Minute, 0
	}
	if t.id.Phase == streaming.Expand {
		w.store(a.agent, a.Attempt)
	}
	for step := 1; step < steps; step++ {
		w.on(a.agent, length*time.Duration(step)/3, func() { w.post(func() { w.report(a, Progressed{a.Attempt, float64(step) / 3}) }) })
	}
	if t.killer {
		w.on(a.agent, w.upTo(length), func() {
			if w.running[a.Attempt] == a {
				w.crash(a.agent)
			}
		})
		return
	}
	reading := w.upTo(length)
	w.on(a.agent, reading, func() {
		damaged, fault := w.attempt(a)
		if fault != nil {
			w.post(func() { w.report(a, fault) })
			return
		}
		w.on(a.agent, length-reading, func() {
			if t.id.Phase != streaming.Expand {
				w.store(a.agent, a.Attempt)
			}
			w.post(func() {
				if w.report(a, Succeeded{a.Attempt, a.output.digest}) && len(damaged) > 0 {
					w.noteUnread(damaged, false)
					w.tell(Damaged{damaged})
				}
			})
		})
	})
}

// attempt reads an attempt's input and runs its program. It returns the bad copies that it got round, or its end.
func (w *world) attempt(a *simAttempt) (damaged []Output, fault Event) {
	var unread []Output
	for _, input := range a.inputs {
		bad, ok := w.read(a.agent, input)
		if ok {
			damaged = append(damaged, bad...)
		} else if len(unread) == 0 || w.chance(0.5) {
			unread = append(unread, bad...)
		}
	}
	switch h := a.agent.host; {
	case len(unread) > 0:
		return nil, Lost{Attempt: a.Attempt, Unread: unread}
	case h.full:
		return nil, Lost{Attempt: a.Attempt, HostFault: true}
	case w.chance(w.climate.brokenStreams):
		return nil, Lost{Attempt: a.Attempt}
	case a.task.doomed:
		return nil, Failed{Attempt: a.Attempt, Cause: "bug", Permanent: a.task.Size == 1}
	case h.fails || w.chance(w.climate.flaky):
		return nil, Failed{Attempt: a.Attempt, Cause: fmt.Sprint(w.random.IntN(3))}
	}
	return damaged, nil
}

// report delivers an attempt's news, and says whether it was still running.
func (w *world) report(a *simAttempt, event Event) bool {
	t := a.task
	if w.running[a.Attempt] != a {
		w.tellInVain(event)
		return false
	}
	if _, goesOn := event.(Progressed); goesOn {
		w.tell(event)
		if w.running[a.Attempt] == a {
			w.yield(t, 1)
		}
		return true
	}
	w.stop(a)
	w.ended = a
	switch event := event.(type) {
	case Succeeded:
		w.after(w.upTo(time.Millisecond), func() { w.yield(t, t.pieces) })
	case Failed:
		if a.cause = event.Cause; len(t.running) == 0 {
			t.failures, t.failedOn = append(t.failures, a), a.agent.host
		}
	case Lost:
		t.upsets++
		if a.agent.host.faulted = a.agent.host.faulted || event.HostFault; !event.HostFault && len(event.Unread) == 0 {
			t.crashes++ // for all that the scheduler can know
		}
		w.noteUnread(event.Unread, false)
	}
	w.tell(event)
	return true
}

func (w *world) stop(a *simAttempt) {
	delete(w.running, a.Attempt)
	a.task.running = slices.DeleteFunc(a.task.running, func(other *simAttempt) bool { return other == a })
}

// noteUnread notes copies that the scheduler is told are bad. It may have reason to pay no heed.
func (w *world) noteUnread(unread []Output, mayIgnore bool) {
	for _, bad := range unread {
		output := w.outputs[bad.Attempt]
		holder := w.agents[slices.IndexFunc(w.agents, func(a *simAgent) bool { return a.id == bad.Agent })]
		output.task.upsets++
		if output.maybeReported = append(output.maybeReported, holder); !mayIgnore {
			output.reported = append(output.reported, holder)
		}
	}
}
