package schedule

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gomr/streaming"
)

// script is a dialogue with a scheduler. Each line is an event, then "->" and the
// actions that it must give, but for Accept. Steps are A, B and so on, so that Am2.0
// is the first try at the first step's map 2, and Am2.0@a that attempt or its output on
// agent a. Agents a and a2 are on one host. A twin starts with +, and spent attempts follow a slash.
type script struct {
	steps []scripted
	lines string
}

// scripted is a step with the tasks that its phases turn out to have.
type scripted struct {
	needs                     []int
	chunks, printed           bool
	maps, reduces, expansions []Work
}

func sized(sizes ...int64) (work []Work) {
	for _, size := range sizes {
		work = append(work, Work{Size: size, Attempts: 4})
	}
	return work
}

func alike(n int, work Work) []Work { return slices.Repeat([]Work{work}, n) }

func runScripts(t *testing.T, scripts map[string]script) {
	for name, test := range scripts {
		t.Run(name, func(t *testing.T) {
			var graph []Step
			for _, step := range test.steps {
				graph = append(graph, Step{Needs: step.needs, Shuffles: step.reduces != nil, Chunks: step.chunks, Printed: step.printed})
			}
			scheduler, stage := New(graph), &stage{t: t, steps: test.steps}
			for line := range strings.Lines(strings.TrimSpace(test.lines)) {
				words, want, _ := strings.Cut(line, "->")
				event := stage.parseEvent(strings.Fields(words))
				if got := showActions(scheduler.Handle(stage.now, event)); got != strings.TrimSpace(want) {
					t.Fatalf("%s: got %q", strings.TrimSpace(line), got)
				}
			}
		})
	}
}

// stage reads a script's events.
type stage struct {
	t     *testing.T
	steps []scripted
	now   time.Duration
}

func (s *stage) scan(text, format string, into ...any) {
	if _, err := fmt.Sscanf(text, format, into...); err != nil {
		s.t.Fatal(text, err)
	}
}

func parsePhase(word string) Task {
	return Task{Step: int(word[0] - 'A'), Phase: streaming.Phase(strings.IndexByte("mre", word[1]))}
}

func (s *stage) parseOutputs(words []string) (outputs []Output) {
	for _, word := range words {
		attempt, agent, _ := strings.Cut(word, "@")
		output := Output{Attempt{Task: parsePhase(word)}, AgentID(agent)}
		s.scan(attempt[2:], "%d.%d", &output.Attempt.Number, &output.Attempt.Try)
		outputs = append(outputs, output)
	}
	return outputs
}

func (s *stage) parseEvent(words []string) Event {
	switch words[0] {
	case "join":
		joined := AgentJoined{Agent: AgentID(words[1]), Host: words[1][:1]}
		s.scan(words[2]+" "+words[3], "%d %d", &joined.Slots, &joined.Memory)
		return joined
	case "lose":
		return AgentLost{Agent: AgentID(words[1])}
	case "at":
		var seconds float64
		s.scan(words[1], "%g", &seconds)
		s.now = time.Duration(seconds * float64(time.Second))
		return Tick{}
	case "ready":
		id := parsePhase(words[1])
		step := s.steps[id.Step]
		if id.Phase == streaming.Reduce {
			return Prepared{Step: id.Step, Phase: id.Phase, Tasks: step.reduces}
		}
		return Prepared{Step: id.Step, Tasks: step.maps, Expansions: step.expansions, More: step.expansions != nil}
	case "piece", "last":
		expansion := s.parseOutputs(words[1:])[0].Attempt.Task
		return Prepared{Step: expansion.Step, Tasks: []Work{{Reads: []Task{expansion}, Attempts: 4}}, More: words[0] == "piece"}
	case "damaged":
		return Damaged{s.parseOutputs(words[1:])}
	case "copied", "uncopied":
		return Copied{s.parseOutputs(words[1:2])[0], words[0] == "copied", s.parseOutputs(words[2:])}
	}
	return s.parseNews(words[0], s.parseOutputs(words[1:2])[0].Attempt, words[2:])
}

func (s *stage) parseNews(verb string, attempt Attempt, rest []string) Event {
	switch verb {
	case "ok":
		return Succeeded{attempt, uint64(len(rest))} // any further word stands for other records
	case "read":
		progressed := Progressed{Attempt: attempt}
		s.scan(rest[0], "%g", &progressed.Share)
		return progressed
	case "fail":
		return Failed{Attempt: attempt, Cause: rest[0]}
	case "fatal":
		return Failed{Attempt: attempt, Permanent: true}
	case "lost", "full":
		return Lost{attempt, verb == "full", s.parseOutputs(rest)}
	}
	s.t.Fatalf("unknown event %q", verb)
	return nil
}

func showActions(actions []Action) string {
	var words []string
	for _, action := range actions {
		if _, accepts := action.(Accept); !accepts {
			words = append(words, showAction(action))
		}
	}
	return strings.Join(words, " ")
}

func showTask(t Task) string { return fmt.Sprintf("%c%.1s%d", 'A'+t.Step, t.Phase, t.Number) }

func showAttempt(a Attempt) string { return fmt.Sprintf("%s.%d", showTask(a.Task), a.Try) }

func showAction(action Action) string {
	switch action := action.(type) {
	case Start:
		word := fmt.Sprintf("%s@%s", showAttempt(action.Attempt), action.Agent)
		if action.Failures > 0 {
			word += fmt.Sprint("/", action.Failures)
		}
		if action.Twin {
			word = "+" + word
		}
		return word
	case Kill:
		return "kill:" + showAttempt(action.Attempt)
	case Revoke:
		if action.Stale {
			return "stale:" + showTask(action.Task)
		}
		return "revoke:" + showTask(action.Task)
	case Copy:
		return fmt.Sprintf("copy:%s@%s", showAttempt(action.Copy.Attempt), action.Copy.Agent)
	case SetAside:
		return "aside:" + action.Host
	case Abort:
		return "abort:" + []string{"permanent", "exhausted", "repeated", "no-fit-host", "lost-too-often", "output-lost"}[action.Reason]
	case Prepare:
		return fmt.Sprintf("prepare:%c%.1s", 'A'+action.Step, action.Phase)
	case Finish:
		return fmt.Sprintf("finish:%c", 'A'+action.Step)
	default:
		return "commit"
	}
}
