package schedule

import (
	"cmp"
	"slices"
	"time"

	"gomr/streaming"
)

const (
	// minLag is the least age, and the least silence, at which an attempt lags.
	minLag = time.Second
	// minStall is the least silence at which one lags that has no finished peer to be measured by.
	minStall = 5 * time.Second
	// maxTwins bounds a task's twins, whose failures and losses are not counted.
	maxTwins = 2
)

func byReview(a, b *run) int { return cmp.Compare(a.review, b.review) }

func (s *Scheduler) progressed(event Progressed) {
	if r := s.running(event.Attempt); r != nil && event.Share > r.share {
		r.share, r.moved = event.Share, s.now
		s.hear(r.member)
	}
}

// watch books an attempt's next review. They grow rarer as it ages, so that a tick has few to make.
func (s *Scheduler) watch(r *run) {
	if t := r.task; t.Speculate && t.id.Phase != streaming.Expand && t.twins < maxTwins {
		r.review = max(r.began+minLag, s.now+(s.now-r.began)/16)
		s.watched.add(r)
	}
}

// startTwins gives idle room to second attempts beside those that lag.
func (s *Scheduler) startTwins() {
	for s.hasRoom() && s.watched.Len() > 0 && s.watched.first().review <= s.now {
		r := s.watched.take()
		if r.ended {
			continue
		}
		if t := r.task; len(t.runs) == 1 && t.twins < maxTwins && r.lags(s.now) && t.hasInput() {
			c := s.claim(t)
			c.avoided = append(slices.Clone(c.avoided), r.member.host)
			if m := s.place(&c, nil); m != nil {
				t.twins++
				s.start(t, m)
			}
		}
		s.watch(r)
	}
}

func (t *task) hasInput() bool {
	return t.missingSource() == nil && (t.id.Phase != streaming.Reduce || t.step.mapped())
}

// lags reports whether an attempt that started now would be likely to finish first.
func (r *run) lags(now time.Duration) bool {
	p, age, silence := r.task.phase, now-r.began, now-r.moved
	if p.timed == 0 {
		// Programs may be silent for long before their first record and after their
		// last. That is worth a twin only if the phase waits for nothing else.
		telling := r.share > 0 && r.share < 1 || p.state == complete && p.won == len(p.tasks)-1
		return telling && silence >= max(minStall, age/2)
	}
	usual := p.usualTime(r.task)
	if age < usual*3/2 {
		return false
	}
	// At its pace so far, it has age*(1-share)/share to go.
	return float64(age)*(1-r.share) > float64(usual)*r.share || silence >= max(minLag, 2*usual)
}

func (p *phase) noteTime(t *task, took time.Duration) {
	p.timed, p.took, p.size = p.timed+1, p.took+took, p.size+t.Size
}

// usualTime returns the mean time of a task's finished peers, or more if it is larger than they were.
func (p *phase) usualTime(t *task) time.Duration {
	mean := p.took / time.Duration(p.timed)
	if p.size == 0 {
		return mean
	}
	return max(mean, time.Duration(float64(p.took)*float64(t.Size)/float64(p.size)))
}
