package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"gomr/streaming"
)

// Each line of a script is an event, then "->" and the actions that it must give.
func TestScripts(t *testing.T) {
	four := Limits{Attempts: 4}
	for name, test := range map[string]struct {
		job    Job
		script string
	}{
		"largest maps first, and equal ones in order": {Job{MapSizes: []int64{5, 9, 5, 7}, Map: four}, `
			join a 2 0 -> m1.0@a m3.0@a
			ok m3.0    -> m0.0@a
			ok m0.0    -> m2.0@a
			ok m2.0    ->
			ok m1.0    -> commit`},
		"reducers wait for all maps and the shuffle": {Job{MapSizes: []int64{1, 1}, Reducers: 2, Map: four, Reduce: four}, `
			join a 3 0 -> m0.0@a m1.0@a
			ok m0.0    ->
			shuffled   ->
			ok m1.0    -> shuffle
			join b 3 0 ->
			shuffled   -> r0.0@a r1.0@b
			ok r1.0    ->
			ok r0.0    -> commit`},
		"no input and no reducer": {Job{}, `
			join a 1 0 -> commit`},
		"no input": {Job{Reducers: 1, Reduce: four}, `
			join a 1 0 -> shuffle
			shuffled   -> r0.0@a
			ok r0.0    -> commit`},
		"a retry goes before new work": {Job{MapSizes: []int64{1, 1}, Map: four}, `
			join a 1 0  -> m0.0@a
			fail m0.0 x -> m0.1@a
			ok m0.1     -> m1.0@a`},
		"a permanent failure ends the job": {Job{MapSizes: []int64{1, 1, 1}, Map: four}, `
			join a 2 0 -> m0.0@a m1.0@a
			fatal m1.0 -> abort:permanent
			ok m0.0    ->`},
		"a failure that repeats with no success ends the job": {Job{MapSizes: []int64{1, 1, 1}, Map: four}, `
			join a 2 0  -> m0.0@a m1.0@a
			fail m0.0 x -> m0.1@a
			fail m1.0 x -> m1.1@a
			fail m0.1 y -> m0.2@a
			fail m0.2 x -> abort:repeated`},
		"after a success a task has all its attempts": {Job{MapSizes: []int64{1, 1}, Map: Limits{Attempts: 3}}, `
			join a 1 0  -> m0.0@a
			ok m0.0     -> m1.0@a
			fail m1.0 x -> m1.1@a
			fail m1.1 x -> m1.2@a
			fail m1.2 x -> abort:exhausted`},
		"a map's success does not speak for the reducers": {Job{MapSizes: []int64{1}, Reducers: 2000, Map: four, Reduce: four}, `
			join a 1 0  -> m0.0@a
			ok m0.0     -> shuffle
			shuffled    -> r0.0@a
			fail r0.0 x -> r0.1@a
			fail r0.1 x -> abort:repeated`},
		"memory admits tasks, and one larger than its host runs alone": {Job{
			MapSizes: []int64{1, 1, 1}, Reducers: 2,
			Map: Limits{Attempts: 1, Memory: 40}, Reduce: Limits{Attempts: 1, Memory: 500},
		}, `
			join a 8 100 -> m0.0@a m1.0@a
			ok m0.0      -> m2.0@a
			ok m1.0      ->
			ok m2.0      -> shuffle
			shuffled     -> r0.0@a
			ok r0.0      -> r1.0@a`},
		"news that comes twice changes nothing": {Job{MapSizes: []int64{1, 1}, Reducers: 1, Map: four, Reduce: four}, `
			join a 1 0  -> m0.0@a
			fail m0.0 x -> m0.1@a
			fail m0.0 x ->
			ok m0.1     -> m1.0@a
			ok m0.1     ->
			ok m1.0     -> shuffle
			ok m1.0     ->
			shuffled    -> r0.0@a
			shuffled    ->
			ok m1.0     ->
			ok r0.0     -> commit`},
	} {
		t.Run(name, func(t *testing.T) {
			scheduler := New(test.job)
			for line := range strings.Lines(strings.TrimSpace(test.script)) {
				event, want, _ := strings.Cut(line, "->")
				var got []string
				for _, action := range scheduler.Step(parseEvent(t, strings.Fields(event))) {
					got = append(got, showAction(action))
				}
				if got := strings.Join(got, " "); got != strings.TrimSpace(want) {
					t.Fatalf("%s: got %q", strings.TrimSpace(line), got)
				}
			}
		})
	}
}

func parseEvent(t *testing.T, words []string) Event {
	t.Helper()
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	attempt := func() Attempt {
		task, try, _ := strings.Cut(words[1][1:], ".")
		phase := map[byte]streaming.Phase{'m': streaming.Map, 'r': streaming.Reduce}[words[1][0]]
		return Attempt{Task{phase, number(task)}, number(try)}
	}
	switch words[0] {
	case "join":
		return AgentJoined{Agent: AgentID(words[1]), Slots: number(words[2]), Memory: int64(number(words[3]))}
	case "ok":
		return Succeeded{attempt()}
	case "fail":
		return Failed{Attempt: attempt(), Cause: words[2]}
	case "fatal":
		return Failed{Attempt: attempt(), Permanent: true}
	case "shuffled":
		return Shuffled{}
	}
	t.Fatalf("unknown event %q", words)
	return nil
}

func showAction(action Action) string {
	switch action := action.(type) {
	case Start:
		return fmt.Sprintf("%.1s%d.%d@%s", action.Attempt.Phase, action.Attempt.Number, action.Attempt.Try, action.Agent)
	case Abort:
		return "abort:" + map[Reason]string{Permanent: "permanent", Exhausted: "exhausted", Repeated: "repeated"}[action.Reason]
	case Shuffle:
		return "shuffle"
	default:
		return "commit"
	}
}
