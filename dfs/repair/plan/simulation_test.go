package plan

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds TestSimulation runs")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
)

var errFlaky = errors.New("a passing fault")

// world plays the stores, the writers and the namespace for a planner.
type world struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	seen   map[string]int
	// history has every action, if it is not nil.
	history *[]string

	now    time.Time
	agenda []appointment // the latest first
	stormy bool

	// What outlasts a head.
	config     Config
	hosts      []*simHost
	disks      []*simDisk
	chunks     map[chunk.ID]*simChunk
	order      []*simChunk
	tombstones map[chunk.ID]bool
	names      int

	head *simHead
}

type appointment struct {
	at time.Time
	do func()
}

type simHead struct {
	planner  *Planner
	wake     time.Time
	sessions map[Session]*simSession
	calls    map[Call][]*simSession // the copies and verifications under way, with the stores that they load
	draining map[string]Drain
	paused   bool
}

type simHost struct {
	name    string
	disk    *simDisk
	session *simSession // nil while it is down
	removed bool
}

type condition uint8

const (
	absent condition = iota
	whole
	rotting // and the store does not know
	rotten
)

type simDisk struct {
	id       replica.StoreID
	replicas map[chunk.ID]condition
	// doubts counts each chunk's copies and deletions here that the head has not heard to have worked.
	doubts map[chunk.ID]int
	full   bool
	gone   bool
	// broken says that it fails every copy, to or from it.
	broken bool
}

type simSession struct {
	id       Session
	head     *simHead
	host     *simHost
	disk     *simDisk
	over     bool
	lastNews time.Time
	toldFull bool
	// proofs has, for each chunk, when it was last read whole for a Verify whose answer has arrived.
	proofs map[chunk.ID]time.Time
}

type simChunk struct {
	id     chunk.ID
	want   int // 0 until it is committed
	doomed bool
	stray  *simDisk  // for one that the namespace has never heard of
	harmed time.Time // when a fault last destroyed a replica
}

// TestSimulation puts clusters through every kind of fault, and then leaves them
// in peace. A failure names its seed; -v with -seeds 1 shows that seed's events.
func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		newWorld(t, seed, seen).run()
	}
	t.Log(seen)
	if *seeds < 300 {
		return
	}
	for _, what := range []string{
		"copied", "replaced in place", "salvaged", "deleted surplus", "deleted rotten", "deleted doomed", "deleted late",
		"drained", "drain failed", "cancelled", "too few", "lost", "outlived a store",
	} {
		if seen[what] == 0 {
			t.Errorf("no run has %q", what)
		}
	}
}

func TestSameEventsGiveSameActions(t *testing.T) {
	for seed := range uint64(10) {
		var histories [2][]string
		for i := range histories {
			w := newWorld(t, seed, map[string]int{})
			w.history = &histories[i]
			w.run()
		}
		if !slices.Equal(histories[0], histories[1]) {
			t.Errorf("seed %d has two histories", seed)
		}
	}
}

func newWorld(t *testing.T, seed uint64, seen map[string]int) *world {
	w := &world{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 5)), seen: seen, now: epoch(), stormy: true,
		chunks: map[chunk.ID]*simChunk{}, tombstones: map[chunk.ID]bool{},
	}
	w.config = Config{Grace: maxSettle + w.upTo(5*time.Minute), Linger: 3 * time.Minute}
	return w
}

func (w *world) run() {
	w.startHead()
	for range 2 + w.random.IntN(5) {
		w.addHost()
	}
	pace := time.Second + w.upTo(40*time.Second)
	for range 200 {
		w.pass(w.upTo(pace))
		w.disturb()
	}
	w.stormy = false
	w.pass(10 * time.Minute) // for the writers, the drains and all that is late
	w.calm()
}

func (w *world) require(ok bool, format string, args ...any) {
	if !ok {
		w.t.Helper()
		w.t.Fatalf("seed %d, at %v: %s", w.seed, w.now.Sub(epoch()), fmt.Sprintf(format, args...))
	}
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) flaky() bool { return w.stormy && w.oneIn(12) }

// lag is how long a message takes.
func (w *world) lag() time.Duration {
	if w.stormy && w.oneIn(15) {
		return w.upTo(80 * time.Second)
	}
	return w.upTo(time.Second)
}

func (w *world) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d)
	i, _ := slices.BinarySearchFunc(w.agenda, at, func(a appointment, at time.Time) int { return at.Compare(a.at) })
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for n := len(w.agenda); n > 0 && !w.agenda[n-1].at.After(end); n = len(w.agenda) {
		next := w.agenda[n-1]
		w.agenda, w.now = w.agenda[:n-1], next.at
		next.do()
	}
	w.now = end
}

// tell gives an event to a head, unless it has died.
func (w *world) tell(head *simHead, event Event) {
	if head != w.head {
		return
	}
	actions := head.planner.Step(w.now, event)
	if *seeds == 1 {
		w.t.Logf("%v %T%+v -> %+v", w.now.Sub(epoch()), event, event, actions)
	}
	if w.history != nil {
		*w.history = append(*w.history, fmt.Sprint(actions))
	}
	for _, action := range actions {
		w.obey(action)
	}
	if wake := head.planner.Wake(); !wake.IsZero() && !wake.Equal(head.wake) {
		head.wake = wake
		w.after(wake.Sub(w.now), func() {
			if head.wake.Equal(wake) {
				head.wake = time.Time{}
				w.tell(head, Tick{})
			}
		})
	}
}

func (w *world) startHead() {
	head := &simHead{
		planner: New(w.config, w.now), sessions: map[Session]*simSession{},
		calls: map[Call][]*simSession{}, draining: map[string]Drain{},
	}
	w.head = head
	var wanted []Chunk
	for _, c := range w.order {
		if c.want > 0 && !c.doomed {
			wanted = append(wanted, Chunk{ID: c.id, Size: 1, Replication: c.want})
		}
	}
	w.tell(head, Wanted{wanted})
	w.tell(head, Doomed{slices.Sorted(maps.Keys(w.tombstones))})
	for _, h := range w.hosts {
		if h.session != nil {
			h.session.over, h.session = true, nil
			w.after(w.lag(), func() { w.join(h) })
		}
	}
}

func (w *world) newDisk() *simDisk {
	d := &simDisk{id: replica.StoreID(w.name("store")), replicas: map[chunk.ID]condition{}, doubts: map[chunk.ID]int{}}
	stray := &simChunk{id: chunk.ID(w.name("stray")), stray: d}
	d.replicas[stray.id], w.chunks[stray.id] = whole, stray
	w.disks = append(w.disks, d)
	return d
}

func (w *world) addHost() {
	h := &simHost{name: w.name("host"), disk: w.newDisk()}
	w.hosts = append(w.hosts, h)
	w.join(h)
}

func (d *simDisk) info() replica.Info {
	return replica.Info{Store: d.id, Free: int64(oneIf(!d.full) * (1000 - len(d.replicas)))}
}

func (w *world) join(h *simHost) {
	if h.session != nil || h.removed {
		return
	}
	w.names++
	s := &simSession{id: Session(w.names), head: w.head, host: h, disk: h.disk, toldFull: h.disk.full, proofs: map[chunk.ID]time.Time{}}
	h.session, w.head.sessions[s.id] = s, s
	w.tell(w.head, Joined{s.id, replica.Place{Store: h.disk.id, Agent: chunk.Holder(fmt.Sprint(s.id)), Host: h.name}, h.disk.info()})
}

// crash ends a host's session, which the head learns later.
func (w *world) crash(h *simHost) {
	if s := h.session; s != nil {
		s.over, h.session = true, nil
		w.after(w.lag(), func() { w.tell(s.head, Left{s.id}) })
	}
}

// announce sends news, which arrive in order.
func (w *world) announce(d *simDisk, news replica.News) {
	for _, h := range w.hosts {
		if s := h.session; s != nil && s.disk == d {
			news.Info = d.info()
			s.lastNews = w.now.Add(max(w.lag(), s.lastNews.Sub(w.now)+1))
			w.after(s.lastNews.Sub(w.now), func() {
				s.toldFull = news.Info.Free == 0
				w.tell(s.head, Told{s.id, news})
			})
		}
	}
}

// read is a store's reading of a whole replica.
func (w *world) read(d *simDisk, id chunk.ID) error {
	switch d.replicas[id] {
	case whole:
		return nil
	case absent:
		return replica.ErrMissing
	case rotting:
		d.replicas[id] = rotten
		w.announce(d, replica.News{Rotten: []chunk.ID{id}})
	}
	return replica.ErrRotten
}

func (d *simDisk) ids() []chunk.ID { return slices.Sorted(maps.Keys(d.replicas)) }

func (w *world) sessionAt(place replica.Place) *simSession {
	var id Session
	_, err := fmt.Sscan(string(place.Agent), &id)
	w.require(err == nil, "%v is not live", place)
	return w.head.sessions[id]
}

// copies counts a chunk's replicas in some condition, on disks that are left.
func (w *world) copies(c *simChunk, in condition) (n int) {
	for _, d := range w.disks {
		n += oneIf(!d.gone && d.replicas[c.id] == in)
	}
	return n
}

// calm ends all faults, and checks that everything heals.
func (w *world) calm() {
	w.head.paused = false
	w.tell(w.head, PauseDeletion{false})
	w.addHost()
	hosts := 0
	for _, h := range w.hosts {
		if h.removed {
			continue
		}
		hosts++
		h.disk.full, h.disk.broken = false, false
		delete(w.head.draining, h.name)
		w.tell(w.head, Undrain{h.name})
		w.join(h)
		w.announce(h.disk, replica.News{})
		for _, id := range h.disk.ids() {
			_ = w.read(h.disk, id)
		}
	}
	survivors := map[*simChunk]bool{}
	for _, c := range w.order {
		survivors[c] = w.copies(c, whole) > 0
		w.require(survivors[c] || c.want == 0 || c.doomed || !c.harmed.IsZero(), "%s is lost, though no fault touched it", c.id)
	}
	w.pass(relistEvery + 3*maxDelay)

	totals := Totals{Unknown: int64(hosts)}
	for _, c := range w.order {
		good, bad := w.copies(c, whole), w.copies(c, rotten)
		if c.doomed {
			w.require(good+bad == 0, "%s is doomed, and has %d replicas", c.id, good+bad)
			continue
		}
		totals.Chunks++
		if good == 0 && !survivors[c] {
			totals.Lost++
			w.seen["lost"]++
			continue
		}
		totals.Short += int64(oneIf(hosts < c.want))
		w.require(good == min(c.want, hosts) && bad == 0, "%s wants %d on %d hosts, and has %d good and %d rotten", c.id, c.want, hosts, good, bad)
		w.require(len(w.head.planner.Locate(c.id)) == good, "%s is located at %v", c.id, w.head.planner.Locate(c.id))
	}
	if len(w.config.Members) > hosts && w.seed%10 == 0 {
		w.pass(MaxAbsence)
		w.seen["outlived a store"]++
		w.require(len(w.config.Members) == hosts, "the members are %v", w.config.Members)
	}
	w.require(len(w.config.Members) > hosts || len(w.tombstones) == 0, "tombstones are left: %v", w.tombstones)
	totals.Doomed = int64(len(w.tombstones))
	got := w.head.planner.Totals()
	for _, s := range w.head.planner.Stores() {
		i := slices.IndexFunc(w.disks, func(d *simDisk) bool { return d.id == s.Store })
		w.require(!s.Live || int(s.Replicas) == len(w.disks[i].replicas), "%s is thought to hold %d replicas", s.Host, s.Replicas)
		if !s.Live { // it is remembered for whatever it was last seen to hold
			got.Unknown = min(got.Unknown, totals.Unknown)
		}
	}
	w.require(got == totals, "the totals are %+v, want %+v", got, totals)
}
