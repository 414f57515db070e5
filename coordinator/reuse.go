package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"gomr/coordinator/kept"
	"gomr/coordinator/schedule"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// maxLookers bounds how many tasks are looked up at once.
const maxLookers = 64

// earlier is what an earlier run has left of a task.
type earlier struct {
	// done is nil for the reason whyNot.
	done    *kept.Done
	whyNot  string
	holders []proto.AgentID
}

// newLookUp returns the function, for any goroutine, that finds what is left of each attempt's task.
func (r *run) newLookUp(attempts []*attempt) func(context.Context) []earlier {
	found := make([]earlier, len(attempts))
	if !r.keepsWork() {
		return func(context.Context) []earlier { return found }
	}
	tasks := make([]kept.Task, len(attempts))
	for i, a := range attempts {
		tasks[i] = a.task()
	}
	members := slices.SortedFunc(maps.Values(r.members), func(a, b *member) int { return cmp.Compare(a.ID, b.ID) })
	slots := 0
	for _, m := range members {
		slots += m.Resources.Slots
	}
	return func(ctx context.Context) []earlier {
		var next atomic.Int64
		var lookers sync.WaitGroup
		for range min(len(tasks), max(2*slots, 1), maxLookers) {
			lookers.Go(func() {
				for i := int(next.Add(1) - 1); i < len(tasks) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
					found[i] = r.lookUp(ctx, tasks[i], members)
				}
			})
		}
		lookers.Wait()
		return found
	}
}

func (r *run) lookUp(ctx context.Context, task kept.Task, members []*member) (found earlier) {
	if !r.Fleet.Remote() {
		found.done, found.whyNot = r.folder.Reuse(ctx, task, nil)
	} else {
		search := &search{run: r, members: members}
		found.done, found.whyNot = r.folder.Reuse(ctx, task, search)
		found.holders = search.holders
	}
	if found.done != nil && found.holders == nil && len(members) > 0 {
		found.holders = []proto.AgentID{members[0].ID} // the local agent, or any if there is no chunk
	}
	return found
}

// search is the [kept.Hosts] for one task. It notes who has the task's chunks.
type search struct {
	run     *run
	members []*member
	holders []proto.AgentID
}

func (s *search) Programs(host, step string) (state streaming.ProgramsState, known bool) {
	at := slices.IndexFunc(s.members, func(m *member) bool { return m.Host == host })
	if number := s.run.find(step).id.Number; at >= 0 && number < len(s.members[at].programs) {
		return s.members[at].programs[number], true
	}
	return state, false
}

func (s *search) Verify(ctx context.Context, ids []chunk.ID) bool {
	if len(ids) == 0 {
		return true
	}
	for _, m := range s.members {
		if slices.ContainsFunc(ids, func(id chunk.ID) bool { return !m.kept[id] }) {
			continue
		}
		if verified, err := rpc.Call[proto.Verified](ctx, m.Client, proto.CallVerify, proto.Chunks{JobID: s.run.id, IDs: ids}); err == nil && verified.Intact {
			s.holders = append(s.holders, m.ID)
		}
	}
	return len(s.holders) > 0
}

// reuse makes what was found the winner of an attempt's task, or else notes why there is nothing.
func (t *tasks) reuse(a *attempt, found earlier, work *schedule.Work) error {
	if t.resumed() && a.work.Phase != streaming.Expand {
		a.step.report.Reuse[a.work.Phase].count(found, a.units)
	}
	if found.done == nil {
		return nil
	}
	work.Done, work.Digest, work.Holders = true, found.done.Result.Digest, found.holders
	return t.accept(a, found.done.Result, found.done.Stamp, nil)
}

func (r *Reuse) count(found earlier, units int) {
	if found.done != nil {
		r.Reused += units
	} else if at := slices.IndexFunc(r.Redone, func(redone Redone) bool { return redone.Reason == found.whyNot }); at >= 0 {
		r.Redone[at].Count += units
	} else {
		r.Redone = append(r.Redone, Redone{Reason: found.whyNot, Count: units})
	}
}

// tellReuse tells of a phase all of whose tasks have been looked up.
func (r *run) tellReuse(s *step, phase streaming.Phase) {
	reuse := s.report.Reuse[phase]
	if reuse.Reused == 0 && reuse.Redone == nil {
		return
	}
	slices.SortFunc(reuse.Redone, func(a, b Redone) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason)) })
	r.observer.LookedUp(s.spec.Name, phase, reuse)
}
