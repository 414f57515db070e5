package schedule

import (
	"math/bits"
	"slices"

	"gomr/streaming"
)

// minStrikes is the least evidence on which a host is set aside, short of a HostFault.
const minStrikes = 3

// score is how a host has done at one phase's tasks.
type score struct {
	passes int
	// strikes counts the tasks that it has failed since its last pass, and that have then passed elsewhere.
	strikes int
}

// isDamning asks more strikes of a host that has passed more. Otherwise a program
// that fails now and then would, in a long job, have every host but one set aside.
func (s *score) isDamning() bool { return s.strikes >= minStrikes+bits.Len(uint(s.passes)) }

func (p *phase) score(h *host) *score {
	if p.scores == nil {
		p.scores = map[*host]*score{}
	}
	if p.scores[h] == nil {
		p.scores[h] = &score{}
	}
	return p.scores[h]
}

// credit notes a success: for its host, and against those on which the task has failed.
func (s *Scheduler) credit(r *run) {
	t := r.task
	own := t.phase.score(r.member.host)
	own.passes, own.strikes = own.passes+1, 0
	if len(r.member.accused) > 0 && r.readsRemotely() {
		r.member.accused = nil
	}
	var struck []*host
	for _, f := range t.failures {
		h := f.member.host
		if theirs := t.phase.score(h); theirs.passes == f.passes && !slices.Contains(struck, h) {
			struck = append(struck, h)
			if theirs.strikes++; theirs.isDamning() {
				s.setAside(h, suspect, f.id)
			}
		}
	}
}

// readsRemotely reports whether some of an attempt's input is on other agents only.
func (r *run) readsRemotely() bool {
	sources := r.task.sources
	if r.id.Phase == streaming.Reduce {
		sources = r.task.step.phases[streaming.Map].tasks
	}
	return slices.ContainsFunc(sources, func(t *task) bool { return len(t.copies) > 0 && t.copyOn(r.member) < 0 })
}

// complaint says that some of an agent's chunks could not be read.
type complaint struct {
	// reader is nil if it is not known. Otherwise reading is what it ran or copied.
	reader          *member
	reading, output Attempt
}

// hear notes a sign of an agent's life. So the complaints about its chunks were
// not for its death, and either it or the reader is at fault: the reader, if that
// complains of several holders and reads from none.
func (s *Scheduler) hear(m *member) {
	for _, c := range m.pending {
		if reader := c.reader; reader != nil && reader != m {
			reader.accused = append(reader.accused, m)
			if len(reader.accused) >= minStrikes && slices.ContainsFunc(reader.accused, func(other *member) bool { return other != m }) {
				s.setAside(reader.host, suspect, c.reading)
			}
		}
		if m.upheld = append(m.upheld, c); m.host.standing == good && s.servesBadly(m) {
			s.setAside(m.host, suspect, c.output)
		}
	}
	m.pending, m.dropped = nil, nil
}

// servesBadly weighs the upheld complaints about an agent's chunks. One other
// agent's word is not enough where a third could bear it out.
func (s *Scheduler) servesBadly(m *member) bool {
	credible := slices.DeleteFunc(slices.Clone(m.upheld), func(c complaint) bool { return c.reader != nil && c.reader.host.standing != good })
	return len(credible) >= minStrikes && (s.roster.live[good] <= 2 || slices.ContainsFunc(credible, func(c complaint) bool {
		return c.reader == nil || c.reader == m || c.reader != credible[0].reader
	}))
}

// setAside lowers a host's standing, unless there is no other host to turn to.
func (s *Scheduler) setAside(h *host, to standing, witness Attempt) {
	if h.standing >= to || !s.roster.hasOther(h, faulty) {
		return
	}
	if h.standing == good {
		s.act(SetAside{Host: h.name, Witness: witness})
	}
	s.roster.demote(h, to)
}
