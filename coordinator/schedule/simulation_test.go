package schedule

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 500, "how many seeds TestSimulation runs")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
)

const tickPeriod = 500 * time.Millisecond

// world plays the hosts, the programs and the coordinator for a scheduler. What
// it knows comes from the events that it has sent and the actions that it has got.
type world struct {
	t         *testing.T
	seed      uint64
	random    *rand.Rand
	climate   climate
	scheduler *Scheduler

	now     time.Duration
	agenda  queue[appointment]
	hosts   []*simHost
	agents  []*simAgent
	steps   []*simStep
	running map[Attempt]*simAttempt
	// transfers has the copies that are under way.
	transfers map[Output]*simAgent
	// outputs has what each attempt has written.
	outputs map[Attempt]*simOutput

	// event is the one being handled, and ended the attempt that it ends, if any.
	event Event
	ended *simAttempt
	// stale says that the event has changed a map's records.
	stale   bool
	history []exchange
	end     Action
	seen    map[string]int
}

type appointment struct {
	at time.Duration
	do func()
}

type exchange struct {
	at      time.Duration
	event   Event
	actions []Action
}

// TestSimulation runs jobs on clusters with every kind of fault. A failure
// names its seed, and -v with -seeds 1 shows all of that seed's events.
func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := newWorld(t, seed, seen)
		w.run()
		w.replay()
	}
	t.Log(seen)
	if *seeds < 500 {
		return
	}
	for _, name := range []string{
		"commit", "twin", "twin won", "copy", "copy after finish", "aside", "last resort", "stale", "redo map", "redo reduce", "redo expand",
		"abort:permanent", "abort:exhausted", "abort:repeated", "abort:no-fit-host", "abort:lost-too-often", "abort:output-lost",
	} {
		if seen[name] == 0 {
			t.Errorf("no seed led to %q", name)
		}
	}
}

func TestSameSeedSameActions(t *testing.T) {
	for seed := range uint64(50) {
		a, b := newWorld(t, seed, map[string]int{}), newWorld(t, seed, map[string]int{})
		a.run()
		b.run()
		if !reflect.DeepEqual(a.history, b.history) {
			t.Fatalf("seed %d gave two histories", seed)
		}
	}
}

func newWorld(t *testing.T, seed uint64, seen map[string]int) *world {
	w := &world{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), seen: seen,
		agenda:  queue[appointment]{order: func(a, b appointment) int { return int(a.at - b.at) }},
		running: map[Attempt]*simAttempt{}, transfers: map[Output]*simAgent{}, outputs: map[Attempt]*simOutput{},
	}
	w.inventClimate()
	w.inventJob()
	w.scheduler = New(w.graph())
	w.inventCluster()
	return w
}

func (w *world) run() {
	var tick func()
	tick = func() {
		w.tell(Tick{})
		w.after(tickPeriod, tick)
	}
	w.after(tickPeriod, tick)
	for w.end == nil {
		next := w.agenda.take()
		w.now = next.at
		w.require(w.now < 2*time.Hour, "the job does not end")
		next.do()
	}
	_, commits := w.end.(Commit)
	w.require(commits || !w.climate.survivable, "one fault has ended the job")
	w.require(w.scheduler.Handle(w.now, AgentJoined{Agent: "late", Slots: 1}) == nil, "an action came after the end")
}

// replay gives a new scheduler the same events, less those that were to change nothing.
func (w *world) replay() {
	again := New(w.graph())
	for _, past := range w.history {
		actions := again.Handle(past.at, past.event)
		w.require(slices.Equal(actions, past.actions), "the same events gave other actions")
	}
}

func (w *world) after(delay time.Duration, do func()) { w.agenda.add(appointment{w.now + delay, do}) }

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most) + 1))
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func pick[T any](w *world, list ...T) T { return list[w.random.IntN(len(list))] }

// tell gives the scheduler an event, and checks and obeys its actions.
func (w *world) tell(event Event) {
	if w.end != nil {
		return
	}
	w.event, w.stale = event, false
	actions := w.scheduler.Handle(w.now, event)
	w.history = append(w.history, exchange{w.now, event, actions})
	if *seeds == 1 {
		w.t.Log(w.history[len(w.history)-1])
	}
	for _, action := range actions {
		w.require(w.end == nil, "an action came after the end")
		w.obey(action)
	}
	if w.end == nil {
		w.checkSettled(actions)
	}
	w.ended = nil

	prepared, _ := event.(Prepared)
	if _, ticks := event.(Tick); !ticks && !prepared.More && w.chance(w.climate.echoes) {
		w.after(w.upTo(pick(w, time.Millisecond, 20*time.Second)), func() { w.tellInVain(event) })
	}
}

// tellInVain gives the scheduler an event that is late, repeated or of something unknown.
func (w *world) tellInVain(event Event) {
	actions := w.scheduler.Handle(w.now, event)
	if len(actions) > 0 {
		w.fail("%T%+v should change nothing, but gave %s", event, event, showActions(actions))
	}
}

func (w *world) require(holds bool, otherwise string) {
	if !holds {
		w.fail("%s", otherwise)
	}
}

func (w *world) fail(format string, args ...any) {
	var last strings.Builder
	for _, past := range w.history[max(len(w.history)-5, 0):] {
		fmt.Fprintln(&last, past)
	}
	w.t.Fatalf("-seeds 1 -first-seed %d: %s\n%s", w.seed, fmt.Sprintf(format, args...), &last)
}

func (e exchange) String() string {
	return fmt.Sprintf("%v %T%v -> %s", e.at.Round(time.Millisecond), e.event, e.event, showActions(e.actions))
}
