package schedule

import (
	"fmt"
	"slices"
	"time"
)

// giveUp is how long a silent agent lasts.
const giveUp = 10 * time.Second

// climate is what goes wrong in one seed. Most figures are chances.
type climate struct {
	// survivable says that there is one fault at most, on two hosts or more.
	survivable bool
	// pace is the time of a usual task.
	pace time.Duration

	echoes, late                        float64
	flaky, doomed, killers              float64
	stragglers, hangs                   float64
	badHosts, corruption, brokenStreams float64
	crashes, pauses, partitions         int
}

type simHost struct {
	name   string
	slots  int
	memory int64
	// A host may fail every program, have a full disk, damage all that it stores, or reach no other.
	fails, full, rots, deaf bool

	// aside and faulted are what the scheduler has said and been told.
	aside, faulted bool
}

type simAgent struct {
	id   AgentID
	host *simHost
	// dead is the truth, and lost what the scheduler has been told.
	dead, lost bool
	wakes      time.Duration
	// cutOff has the time until which it cannot reach each other agent.
	cutOff map[*simAgent]time.Duration
	// chunks says of each output in its store whether that is intact.
	chunks map[Attempt]bool
}

func (w *world) inventClimate() {
	c := &w.climate
	c.pace = pick(w, 100*time.Millisecond, time.Second, 3*time.Second)
	c.echoes, c.late = pick(w, 0, 0.2), pick(w, 0, 0.1)
	c.stragglers, c.hangs = pick(w, 0, 0.1), pick(w, 0, 0, 0.03)
	if c.survivable = w.chance(0.35); c.survivable {
		return
	}
	c.flaky, c.doomed, c.killers = pick(w, 0, 0, 0.03, 0.15), pick(w, 0, 0, 0, 0, 0, 0.03), pick(w, 0, 0, 0, 0, 0, 0, 0, 0.04)
	c.badHosts, c.corruption, c.brokenStreams = pick(w, 0, 0, 0.1), pick(w, 0, 0, 0.03, 0.1), pick(w, 0, 0, 0.03)
	c.crashes, c.pauses, c.partitions = pick(w, 0, 1, 3, 10), pick(w, 0, 0, 3), pick(w, 0, 0, 5)
}

func (w *world) inventCluster() {
	c := w.climate
	for number := range 1 + w.random.IntN(6) {
		w.hosts = append(w.hosts, &simHost{
			name: string(rune('a' + number)), slots: 1 + w.random.IntN(4), memory: pick[int64](w, 50, 100, 200),
			fails: w.chance(c.badHosts), full: w.chance(c.badHosts), rots: w.chance(c.badHosts), deaf: w.chance(c.badHosts),
		})
	}
	span := c.pace * time.Duration(8*len(w.steps))
	if c.survivable {
		w.inventOneFault(span)
	}
	for _, h := range w.hosts {
		if c.survivable || w.chance(0.8) {
			w.launch(h)
		} else {
			w.after(w.upTo(span), func() { w.launch(h) })
		}
	}
	for range c.crashes {
		w.befall(span, w.crash)
	}
	for range c.pauses {
		w.befall(span, w.pause)
	}
	for range c.partitions {
		w.befall(span, func(a *simAgent) { a.cutOff[pick(w, w.agents...)] = w.now + w.upTo(span) })
	}
	w.after(w.upTo(span), w.talkNonsense)
}

func (w *world) inventOneFault(span time.Duration) {
	// The bad host has a double, so that no task depends on it for its size.
	bad := *w.hosts[0]
	bad.name = "z"
	w.hosts = slices.Insert(w.hosts, w.random.IntN(len(w.hosts)+1), &bad)
	switch w.random.IntN(10) {
	case 0:
		bad.fails = true
	case 1:
		bad.full = true
	case 2:
		bad.rots = true
	case 3:
		bad.deaf = true
	case 4, 5:
		w.befall(span, w.pause)
	default:
		w.befall(span, w.crash)
	}
}

// befall has something happen to some agent at some time.
func (w *world) befall(span time.Duration, fault func(*simAgent)) {
	w.after(w.upTo(span), func() {
		if live := w.liveAgents(); len(live) > 0 {
			fault(pick(w, live...))
		}
	})
}

func (w *world) liveAgents() []*simAgent {
	return slices.DeleteFunc(slices.Clone(w.agents), func(a *simAgent) bool { return a.lost })
}

func (w *world) agent(id AgentID) *simAgent {
	place := slices.IndexFunc(w.agents, func(a *simAgent) bool { return a.id == id })
	w.require(place >= 0 && !w.agents[place].lost, "an agent is named that is not live")
	return w.agents[place]
}

func (w *world) launch(h *simHost) {
	a := &simAgent{id: AgentID(fmt.Sprint(h.name, len(w.agents))), host: h, cutOff: map[*simAgent]time.Duration{}, chunks: map[Attempt]bool{}}
	w.agents = append(w.agents, a)
	w.tell(AgentJoined{Agent: a.id, Host: h.name, Slots: h.slots, Memory: h.memory})
}

// crash ends an agent, which is noticed at once or only by its silence.
func (w *world) crash(a *simAgent) {
	if !a.dead {
		a.dead = true
		w.after(pick(w, w.upTo(50*time.Millisecond), giveUp), func() { w.giveUpOn(a) })
	}
}

func (w *world) pause(a *simAgent) {
	length := w.upTo(2 * giveUp)
	if a.wakes = max(a.wakes, w.now+length); length > giveUp {
		w.after(giveUp, func() { w.giveUpOn(a) })
	}
}

// giveUpOn tells of an agent's loss. Its host may come back, and does if no other is left.
func (w *world) giveUpOn(a *simAgent) {
	if a.lost {
		return
	}
	a.lost = true
	for _, attempt := range w.running {
		if attempt.agent == a {
			attempt.task.crashes++
		}
	}
	for transfer, maker := range w.transfers {
		if maker == a {
			delete(w.transfers, transfer)
		}
	}
	w.tell(AgentLost{Agent: a.id})
	if len(w.liveAgents()) == 0 || w.chance(0.7) {
		w.after(w.upTo(3*time.Second), func() { w.launch(a.host) })
	}
}

// on has an agent do something after a while, or once it wakes, unless it has died.
func (w *world) on(a *simAgent, delay time.Duration, do func()) {
	w.after(delay, func() {
		switch {
		case a.dead:
		case a.wakes > w.now:
			w.on(a, a.wakes-w.now, do)
		default:
			do()
		}
	})
}

// post delivers an agent's message, perhaps after later ones.
func (w *world) post(deliver func()) {
	if w.chance(w.climate.late) {
		w.after(w.upTo(2*time.Second), deliver)
	} else {
		w.after(w.upTo(time.Millisecond), deliver)
	}
}

func (w *world) store(a *simAgent, output Attempt) {
	a.chunks[output] = !a.host.rots && !w.chance(w.climate.corruption)
}

// wanted is an output that is to be read, and where the scheduler has said that it is.
type wanted struct {
	output  Attempt
	holders []*simAgent
}

// read tries each copy in turn, the reader's own first. It returns those that it could not read.
func (w *world) read(reader *simAgent, input wanted) (bad []Output, ok bool) {
	holders := input.holders
	if place := slices.Index(holders, reader); place > 0 {
		holders = slices.Concat(holders[place:], holders[:place])
	}
	for _, holder := range holders {
		reaches := holder == reader || !holder.dead && !holder.lost && !reader.host.deaf && reader.cutOff[holder] <= w.now
		if reaches && holder.chunks[input.output] {
			return bad, true
		}
		bad = append(bad, Output{input.output, holder.id})
	}
	return bad, false
}

// transfer has an agent make a copy.
func (w *world) transfer(order Output, maker *simAgent, input wanted) {
	w.transfers[order] = maker
	w.on(maker, w.upTo(w.climate.pace/2), func() {
		event := Copied{Copy: order}
		if unread, ok := w.read(maker, input); !ok {
			event.Unread = unread
		} else if event.OK = !maker.host.full; event.OK {
			w.store(maker, order.Attempt)
		}
		w.post(func() {
			if maker.lost {
				w.tellInVain(event)
				return
			}
			delete(w.transfers, order)
			output := w.outputs[order.Attempt]
			if output.spent = append(output.spent, maker); event.OK {
				output.holders = append(output.holders, maker)
			}
			w.noteUnread(event.Unread, output.task.winner != output || output.task.upsets >= 3)
			w.tell(event)
		})
	})
}

func (w *world) talkNonsense() {
	unknown := Attempt{Task{pick(w, -1, 0, 99), pick(w, phases...), pick(w, -1, 0, 999)}, 999}
	nowhere := Output{unknown, pick[AgentID](w, "nobody", "a0")}
	for _, event := range []Event{
		AgentLost{Agent: "nobody"}, Prepared{Step: 99}, Progressed{unknown, 1}, Succeeded{unknown, 1}, Failed{unknown, "x", true},
		Lost{unknown, true, []Output{nowhere}}, Damaged{[]Output{nowhere}}, Copied{nowhere, true, nil},
	} {
		w.tellInVain(event)
	}
}
