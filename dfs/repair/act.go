package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gomr/dfs/repair/plan"
	"gomr/dfs/replica"
)

func (w *Warden) tell(event plan.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.step(event)
}

func (w *Warden) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake = time.Time{}
	w.step(plan.Tick{})
}

// step gives the planner an event, and starts its actions. mu is held.
func (w *Warden) step(event plan.Event) {
	if w.life.Err() != nil {
		return
	}
	for _, action := range w.planner.Step(time.Now(), event) {
		w.act(action)
	}
	if wake := w.planner.Wake(); !wake.IsZero() && !wake.Equal(w.wake) {
		w.wake = wake
		w.timer.Reset(time.Until(wake))
	}
	if !w.isReady && w.planner.Ready() {
		w.isReady = true
		close(w.ready)
	}
	for host, d := range w.drains {
		d.report(w.planner.Owed(host))
	}
}

func (w *Warden) act(action plan.Action) {
	switch a := action.(type) {
	case plan.List:
		s := w.sessions[a.On]
		w.work.Go(func() {
			err := s.client.Inventory(s.life, func(entries []replica.Entry) { w.tell(plan.Listed{Session: a.On, Entries: entries}) })
			w.tell(plan.ListEnded{Session: a.On, Err: err})
		})
	case plan.Copy:
		s := w.sessions[a.On]
		ctx, cancel := context.WithTimeout(s.life, a.Within)
		w.copies[a.Call] = cancel
		w.work.Go(func() {
			defer cancel()
			w.answer(a.Call, s.client.Pull(ctx, a.ID, a.From))
		})
	case plan.Cancel:
		w.copies[a.Call]()
	case plan.Verify:
		s := w.sessions[a.On]
		w.work.Go(func() {
			ctx, cancel := context.WithTimeout(s.life, a.Within)
			defer cancel()
			w.answer(a.Call, s.client.Verify(ctx, a.ID))
		})
	case plan.Delete:
		s := w.sessions[a.On]
		w.work.Go(func() { w.answer(a.Call, s.client.Delete(s.life, a.IDs)) })
	case plan.SaveMembers:
		w.work.Go(func() { w.logFailure(w.saveMembers()) })
	case plan.DropTombstones:
		// If this fails, the next head sweeps for them again.
		w.work.Go(func() { w.logFailure(w.ledger.DropTombstones(a.IDs)) })
	case plan.DrainEnded:
		w.endDrain(a.Host, a.Err)
	case plan.Note:
		w.log("%s", a.Text)
	}
}

func (w *Warden) answer(call plan.Call, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.copies, call)
	w.step(plan.Done{Call: call, Err: err})
}

func (w *Warden) logFailure(err error) {
	if err != nil {
		w.log("%v", err)
	}
}

// saveMembers returns once the ledger has the members as they were at the call, or later.
func (w *Warden) saveMembers() error {
	w.saving.Lock()
	defer w.saving.Unlock()
	w.mu.Lock()
	members := w.planner.Members()
	w.mu.Unlock()
	if slices.Equal(members, w.saved) {
		return nil
	}
	if err := w.ledger.SaveMembers(members); err != nil {
		return fmt.Errorf("the list of stores cannot be saved: %w", err)
	}
	w.saved = members
	return nil
}
