package schedule

import (
	"slices"
	"time"

	"gomr/streaming"
)

// obey checks an action against the invariants, and carries it out.
func (w *world) obey(action Action) {
	switch action := action.(type) {
	case Start:
		w.start(action)
	case Kill:
		w.kill(action)
	case Accept:
		w.accept(action)
	case Revoke:
		w.revoke(action)
	case Copy:
		w.copy(action.Copy)
	case SetAside:
		w.setAside(action)
	case Prepare:
		w.ask(action)
	case Finish:
		w.finish(w.steps[action.Step])
	case Commit:
		for _, step := range w.steps {
			w.require(step.finished, "Commit came before a step's Finish")
			for _, part := range step.parts() {
				if step.Printed && part.winner.hasChunks {
					w.locate(part)
				}
			}
		}
		w.end = action
		w.seen["commit"]++
	case Abort:
		w.require(len(w.history[len(w.history)-1].actions) == 1, "Abort did not come alone")
		w.require(w.confirms(action), "the job is aborted without cause")
		w.end = action
		w.seen[showAction(action)]++
	}
}

// liveBut returns the live agents that have an output, but for some.
func (o *simOutput) liveBut(bad []*simAgent) []*simAgent {
	return slices.DeleteFunc(slices.Clone(o.holders), func(a *simAgent) bool { return a.lost || slices.Contains(bad, a) })
}

// locate asks the scheduler where a task's chunks are, and checks the answer.
func (w *world) locate(t *simTask) wanted {
	output := t.winner
	if output == nil {
		w.require(t.id.Phase == streaming.Expand && len(t.running) == 1 && t.running[0].Attempt.Try == 0, "a task is read that has no winner")
		output = t.running[0].output
	}
	input := wanted{output: output.id}
	for _, id := range w.scheduler.Holders(t.id) {
		holder := w.agent(id)
		w.require(slices.Contains(output.holders, holder), "a holder has never had the chunks")
		w.require(t.step.finished || !slices.Contains(output.reported, holder), "a copy is used that is known to be bad")
		input.holders = append(input.holders, holder)
	}
	w.require(len(input.holders) > 0, "chunks are read that have no copy")
	for _, holder := range output.liveBut(output.maybeReported) {
		w.require(slices.Contains(input.holders, holder), "a good copy is forgotten")
	}
	return input
}

func (h *simHost) holds(t *simTask) bool { return t.CPUs <= h.slots && t.Memory <= h.memory }

// choices returns the live agents that a task is meant for: those that are not aside and are large enough, if there are any.
func (w *world) choices(t *simTask) []*simAgent {
	choices := w.liveAgents()
	for _, unfit := range []func(*simAgent) bool{
		func(a *simAgent) bool { return a.host.aside },
		func(a *simAgent) bool { return a.host.aside && a.host.faulted },
		func(a *simAgent) bool { return !a.host.holds(t) },
	} {
		if fit := slices.DeleteFunc(slices.Clone(choices), unfit); len(fit) > 0 {
			choices = fit
		}
	}
	return choices
}

func (t *simTask) spent() []*simAttempt {
	return slices.DeleteFunc(slices.Clone(t.failures), func(a *simAttempt) bool { return a.agent.host.aside && !a.lastResort })
}

func (w *world) start(start Start) {
	t, agent := w.task(start.Attempt.Task), w.agent(start.Agent)
	w.require(t.winner == nil && !t.step.finished && start.Attempt.Try == t.tries, "an attempt starts out of turn")
	w.require(start.Failures == len(t.spent()), "the wrong number of attempts is spent")
	choices := w.choices(t)
	w.require(slices.Contains(choices, agent), "a task goes to a host that is aside or too small, though there is a better")
	w.require(agent.host != t.failedOn || len(choices) == 1, "a retry stays on its host")
	if w.require(start.Twin == (len(t.running) > 0), "Twin is wrong"); start.Twin {
		first := t.running[0]
		w.require(len(t.running) == 1 && t.Speculate && t.id.Phase != streaming.Expand, "a twin starts that may not")
		w.require(first.agent.host != agent.host && w.now-first.began >= time.Second, "a twin starts too near or too soon")
		w.seen["twin"]++
	}

	a := &simAttempt{Start: start, task: t, agent: agent, began: w.now, lastResort: agent.host.aside}
	for _, id := range t.Reads {
		if source := w.task(id); source.winner == nil || source.winner.hasChunks {
			a.inputs = append(a.inputs, w.locate(source))
		}
	}
	if t.id.Phase == streaming.Reduce {
		for _, m := range t.step.tasks[streaming.Map] {
			a.inputs = append(a.inputs, w.locate(m))
		}
	}
	a.output = w.newOutput(t, start.Attempt, w.digestOf(t))
	a.output.holders, a.output.spent = []*simAgent{agent}, []*simAgent{agent}
	t.tries, t.running, t.failedOn, w.running[start.Attempt] = t.tries+1, append(t.running, a), nil, a
	if a.lastResort {
		w.seen["last resort"]++
	}
	w.checkLoad(agent)
	w.play(a)
}

func (w *world) checkLoad(agent *simAgent) {
	attempts, slots, memory := 0, 0, int64(0)
	for _, a := range w.running {
		if a.agent == agent {
			attempts, slots, memory = attempts+1, slots+max(a.task.CPUs, 1), memory+a.task.Memory
		}
	}
	w.require(attempts == 1 || slots <= agent.host.slots && memory <= agent.host.memory, "an agent is over-full")
}

func (w *world) kill(kill Kill) {
	a := w.running[kill.Attempt]
	w.require(a != nil, "an attempt is killed that is not running")
	t := a.task
	w.require(a.agent.lost || t.winner != nil || t.id.Phase == streaming.Reduce && w.stale || len(a.output.reported) > 0, "an attempt is killed without cause")
	w.stop(a)
}

func (w *world) accept(accept Accept) {
	a, t := w.ended, w.task(accept.Attempt.Task)
	succeeded, _ := w.event.(Succeeded)
	w.require(a != nil && succeeded.Attempt == accept.Attempt && t.winner == nil, "a task has two winners, or one that did not succeed")
	w.stale = t.id.Phase == streaming.Map && t.digest != a.output.digest
	t.winner, t.digest, t.failures, t.step.proven[t.id.Phase] = a.output, a.output.digest, nil, true
	if a.Twin {
		w.seen["twin won"]++
	}
}

func (w *world) revoke(revoke Revoke) {
	t := w.task(revoke.Task)
	step := t.step
	w.require(t.winner != nil && !step.finished, "a winner is revoked that is not there, or is final")
	switch {
	case revoke.Stale:
		w.require(w.stale && t.id.Phase == streaming.Reduce, "a reducer is revoked though its input stands")
		w.seen["stale"]++
	case !t.winner.hasChunks || len(t.winner.liveBut(t.winner.maybeReported)) > 0:
		w.fail("a winner is revoked whose output is there")
	case t.id.Phase == streaming.Expand:
		w.require(w.isAwaited(t), "an expansion is redone that no map waits for")
	case !t.writesParts():
		w.require(!step.asked[streaming.Reduce] || slices.ContainsFunc(step.parts(), (*simTask).waits), "a map is redone that no reducer waits for")
	}
	t.winner = nil
	w.seen["redo "+t.id.Phase.String()]++
}

// isAwaited reports whether a task that reads this one waits to start, or is about to.
func (w *world) isAwaited(source *simTask) bool {
	for _, step := range w.steps {
		for _, t := range slices.Concat(step.tasks[streaming.Map], step.tasks[streaming.Expand]) {
			// An Abort hides the Kill or Revoke that has made the task wait.
			gone := t.winner != nil && t.winner.hasChunks && len(t.winner.liveBut(t.winner.maybeReported)) == 0
			doomed := t.winner == nil && !slices.ContainsFunc(t.running, func(a *simAttempt) bool { return !a.agent.lost && len(a.output.reported) == 0 })
			if slices.Contains(t.Reads, source.id) && !step.finished && (t.waits() || source.step.finished && (gone || doomed)) {
				return true
			}
		}
	}
	return false
}

func (w *world) copy(order Output) {
	t, maker := w.task(order.Attempt.Task), w.agent(order.Agent)
	w.require(t.winner != nil && t.winner.id == order.Attempt && t.writesParts() && t.winner.hasChunks, "chunks are copied that are no winner's parts")
	w.require(w.transfers[order] == nil && !slices.Contains(t.winner.holders, maker), "an agent copies what it has")
	w.require(len(t.winner.liveBut(t.winner.maybeReported)) < 2 && w.isNeeded(t.step), "a copy is made in vain")
	w.transfer(order, maker, w.locate(t))
	busy := 0
	for _, other := range w.transfers {
		if other == maker {
			busy++
		}
	}
	w.require(busy <= 4, "an agent makes too many copies at once")
	if w.seen["copy"]++; t.step.finished {
		w.seen["copy after finish"]++
	}
}

func (w *world) isNeeded(step *simStep) bool {
	return !step.finished || step.Printed || slices.ContainsFunc(w.steps, func(later *simStep) bool {
		return !later.finished && slices.Contains(later.Needs, step.number)
	})
}

// checkCopied requires two copies of a winner's parts, unless every other host has had its turn.
func (w *world) checkCopied(output *simOutput) {
	sound := output.liveBut(output.reported)
	if !output.hasChunks || len(sound) != 1 {
		return
	}
	for _, a := range w.liveAgents() {
		w.require(a.host == sound[0].host || slices.Contains(output.spent, a), "parts have one copy, though another host could have a second")
	}
}

func (w *world) setAside(action SetAside) {
	h := w.hosts[slices.IndexFunc(w.hosts, func(h *simHost) bool { return h.name == action.Host })]
	w.require(!h.aside, "a host is set aside twice")
	// A deaf host gives others a bad name, and a dead one may have a last word.
	blameless := w.climate.survivable && h.name != "z" && !slices.ContainsFunc(w.agents, func(a *simAgent) bool { return a.host.deaf || a.host == h && a.dead })
	w.require(!blameless, "a good host is set aside")
	h.aside = true
	w.seen["aside"]++
}

func allWon(tasks []*simTask) bool {
	return !slices.ContainsFunc(tasks, func(t *simTask) bool { return t.winner == nil })
}

func (s *simStep) isMapped() bool {
	return s.closed[streaming.Map] && allWon(s.tasks[streaming.Map]) && allWon(s.tasks[streaming.Expand])
}

func (w *world) ask(prepare Prepare) {
	step := w.steps[prepare.Step]
	w.require(!step.asked[prepare.Phase], "a phase is prepared twice")
	for _, needed := range step.Needs {
		w.require(w.steps[needed].finished, "a step is prepared before one that it needs has finished")
	}
	if prepare.Phase == streaming.Reduce {
		w.require(step.Shuffles && step.isMapped(), "reducers are prepared before the maps are done")
		for _, m := range step.tasks[streaming.Map] {
			w.locate(m)
		}
	}
	step.asked[prepare.Phase] = true
	w.after(w.upTo(w.climate.pace/2), func() { w.prepare(step, prepare.Phase) })
}

func (w *world) finish(step *simStep) {
	w.require(!step.finished && step.isMapped() && step.closed[streaming.Reduce] == step.Shuffles && allWon(step.parts()), "a step finishes too soon")
	for _, part := range step.parts() {
		for number, digest := range part.winner.read {
			w.require(digest == step.tasks[streaming.Map][number].winner.digest, "a reducer has read other records than the map's winner gave")
		}
		if part.winner.hasChunks {
			w.locate(part)
			w.checkCopied(part.winner)
		}
	}
	step.finished = true
}

// checkSettled checks what must hold once an event's actions are carried out.
func (w *world) checkSettled(actions []Action) {
	if succeeded, is := w.event.(Succeeded); is {
		w.require(slices.Contains(actions, Action(Accept{succeeded.Attempt})), "a success is not accepted")
	}
	for _, a := range w.running {
		w.require(!a.agent.lost && a.task.winner == nil, "an attempt runs on a lost agent, or beside a winner")
	}
	if _, ticks := w.event.(Tick); !ticks || len(w.transfers) > 0 {
		return
	}
	for _, step := range w.steps {
		for _, part := range step.parts() {
			if part.winner != nil && w.isNeeded(step) {
				w.checkCopied(part.winner)
			}
		}
	}
}

// confirms reports whether the world has given cause for an Abort.
func (w *world) confirms(abort Abort) bool {
	t := w.task(abort.Attempt.Task)
	failed, _ := w.event.(Failed)
	lost, _ := w.event.(Lost)
	itsLast := w.ended != nil && w.ended.Attempt == abort.Attempt && len(t.running) == 0
	switch abort.Reason {
	case Permanent:
		return itsLast && failed.Permanent
	case Exhausted:
		return itsLast && len(t.spent()) >= t.Attempts
	case Repeated:
		return itsLast && !t.step.proven[t.id.Phase] && slices.ContainsFunc(t.spent(), func(a *simAttempt) bool {
			here := w.ended.agent.host
			elsewhere := slices.ContainsFunc(w.choices(t), func(other *simAgent) bool { return other.host != here })
			return a != w.ended && a.cause == failed.Cause && (a.agent.host != here || !elsewhere)
		})
	case NoFitHost:
		return itsLast && lost.HostFault && !slices.ContainsFunc(w.liveAgents(), func(a *simAgent) bool { return !a.host.faulted })
	case LostTooOften:
		return t.crashes >= 6 || t.upsets >= 10
	default:
		unprepared := slices.ContainsFunc(w.steps, func(later *simStep) bool {
			return slices.Contains(later.Needs, t.id.Step) && !later.finished && !later.closed[streaming.Map] && len(later.tasks[streaming.Expand]) == 0
		})
		return t.step.finished && t.winner.id == abort.Attempt && len(t.winner.liveBut(t.winner.maybeReported)) == 0 &&
			(t.step.Printed || unprepared || w.isAwaited(t))
	}
}
