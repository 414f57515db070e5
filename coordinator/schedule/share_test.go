package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gomr/streaming"
)

func TestDivideGivesEachItsShareOfWhatTheModestLeave(t *testing.T) {
	for _, test := range []struct {
		slots         int
		demands, want []int
	}{
		{8, []int{0}, []int{8}},
		{8, []int{100, 100}, []int{4, 4}},
		{8, []int{100, 1, 100}, []int{4, 3, 3}},
		{8, []int{0, 100, 0}, []int{4, 8, 4}},
		{2, []int{5, 5, 5}, []int{1, 1, 0}},
		{2, []int{0, 5, 5}, []int{1, 1, 1}},
		{0, []int{5, 5}, []int{0, 0}},
	} {
		var usages []Usage
		for _, demand := range test.demands {
			usages = append(usages, Usage{Demand: demand})
		}
		var got []int
		for _, allowance := range Divide(test.slots, usages) {
			got = append(got, allowance.Slots)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%d slots for the demands %v: got %v, want %v", test.slots, test.demands, got, test.want)
		}
	}
}

// tenant is a job of maps alone, each of which takes one round.
type tenant struct {
	scheduler *Scheduler
	work      []Work
	arrives   int
	running   map[Attempt]AgentID
}

func (j *tenant) tell(now time.Duration, event Event) {
	for _, action := range j.scheduler.Handle(now, event) {
		switch action := action.(type) {
		case Prepare:
			j.tell(now, Prepared{Tasks: j.work})
		case Start:
			j.running[action.Attempt] = action.Agent
		}
	}
}

// cohabit runs jobs on hosts of so many slots, and returns each round's running attempts by job.
func cohabit(t *testing.T, hosts []string, slots int, tenants ...*tenant) (rounds []string) {
	var present []*tenant
	// Each hears of the others before it acts, as it does once their reports have arrived.
	allow := func(now time.Duration) {
		for number, j := range slices.Concat(present, present) {
			number %= len(present)
			var usages []Usage
			for _, j := range present {
				usages = append(usages, j.scheduler.Usage())
			}
			j.tell(now, Divide(len(hosts)*slots, usages)[number])
		}
	}
	for round := 0; round == 0 || slices.ContainsFunc(present, func(j *tenant) bool { return !j.scheduler.ended }); round++ {
		now := time.Duration(round) * time.Second
		for _, j := range tenants {
			if j.arrives == round {
				j.scheduler, j.running, present = New([]Step{{}}), map[Attempt]AgentID{}, append(present, j)
				allow(now)
				for _, host := range hosts {
					j.tell(now, AgentJoined{Agent: AgentID(host), Host: host, Slots: slots})
				}
				allow(now)
			}
		}
		var counts []string
		var ending [][]Attempt
		used := map[AgentID]int{}
		for _, j := range present {
			counts = append(counts, fmt.Sprint(len(j.running)))
			ending = append(ending, slices.SortedFunc(maps.Keys(j.running), func(a, b Attempt) int { return a.Number - b.Number }))
			for attempt, agent := range j.running {
				if used[agent] += max(j.work[attempt.Number].CPUs, 1); used[agent] > slots {
					t.Fatalf("in round %d, %s is over-full", round, agent)
				}
			}
		}
		if rounds = append(rounds, strings.Join(counts, "+")); round > 100 {
			t.Fatalf("the jobs do not end: %v", rounds)
		}
		for number, j := range present {
			for _, attempt := range ending[number] {
				delete(j.running, attempt)
				j.tell(now, Succeeded{Attempt: attempt})
				allow(now)
			}
		}
	}
	return rounds
}

func TestJobsShareSlots(t *testing.T) {
	small, large := Work{Attempts: 1}, Work{Attempts: 1, CPUs: 2}
	for name, test := range map[string]struct {
		tenants []*tenant
		want    string
	}{
		"a newcomer gets half, and gives it back": {
			[]*tenant{{work: alike(20, small)}, {work: alike(4, small), arrives: 1}}, "4 4+0 2+2 2+2 4+0 4+0",
		},
		"what one does not want goes to the other": {
			[]*tenant{{work: alike(11, small)}, {work: alike(1, small)}}, "4+0 3+1 4+0",
		},
		"small tasks do not keep out another job's large ones": {
			[]*tenant{{work: alike(16, small)}, {work: alike(2, large)}}, "4+0 2+1 2+1 4+0 4+0",
		},
		"two jobs of large tasks do not wait for each other": {
			[]*tenant{{work: alike(4, large)}, {work: alike(2, large)}}, "2+0 1+1 1+1",
		},
	} {
		if got := strings.Join(cohabit(t, []string{"a", "b"}, 2, test.tenants...), " "); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestUsageNamesWhatIsHeldAndWanted(t *testing.T) {
	s := New([]Step{{}})
	s.Handle(0, Allowance{Slots: 4, Others: map[string]Load{"a": {Slots: 1}}})
	s.Handle(0, AgentJoined{Agent: "a", Host: "a", Slots: 4, Memory: 100})
	s.Handle(0, Prepared{Phase: streaming.Map, Tasks: alike(3, Work{CPUs: 2, Memory: 10})})
	want := Usage{Demand: 6, Held: map[string]Load{"a": {2, 10}}, Wanted: Load{2, 10}, WantedOn: "a"}
	if diff := cmp.Diff(want, s.Usage()); diff != "" {
		t.Error(diff)
	}
}

func TestScriptsOfLocality(t *testing.T) {
	near := func(hosts ...string) (work []Work) {
		for _, host := range hosts {
			work = append(work, Work{Near: strings.Split(host, ""), Attempts: 4})
		}
		return work
	}
	runScripts(t, map[string]script{
		"each host takes its own, wherever they stand in the order": {[]scripted{{maps: near("a", "a", "ab", "b")}}, `
			join a 1 0 -> prepare:Am
			join b 1 0 ->
			ready Am   -> Am0.0@a Am2.0@b
			ok Am2.0   -> Am3.0@b
			ok Am0.0   -> Am1.0@a`},
		"a map that is next on its host is waited for, but not for long": {[]scripted{{maps: near("a", "a")}}, `
			join a 1 0 -> prepare:Am
			join b 1 0 ->
			ready Am   -> Am0.0@a
			at 0.5     ->
			at 1       ->
			at 1.5     -> Am1.0@b`},
		"a long line is shared at once": {[]scripted{{maps: near("a", "a", "a", "a")}}, `
			join a 1 0 -> prepare:Am
			join b 1 0 ->
			ready Am   -> Am0.0@a Am1.0@b
			ok Am1.0   -> Am2.0@b
			ok Am2.0   ->
			ok Am0.0   -> Am3.0@a`},
		"no one waits for a host that is not there": {[]scripted{{maps: near("a", "a", "z")}}, `
			join a 1 0 -> prepare:Am
			join b 1 0 ->
			ready Am   -> Am0.0@a Am2.0@b
			ok Am2.0   ->
			lose a     -> kill:Am0.0 Am0.1@b
			ok Am0.1   -> Am1.0@b`},
	})
}
