package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/coordinator/schedule"
	"gomr/internal/proto"
	"gomr/streaming"
)

func hostWith(name string, slots, tasks int, problem string) coordinator.HostReport {
	return coordinator.HostReport{Host: coordinator.Host{Name: name, Resources: proto.Resources{Slots: slots}}, Tasks: tasks, Problem: problem}
}

func TestSummaryOfHosts(t *testing.T) {
	job := sampleJob()
	report := &coordinator.Report{
		Remote: true, Direct: 3 << 30, Relayed: 1 << 30, Total: 2 * time.Second, Steps: []coordinator.StepReport{{Lost: 2, Twins: 1}},
		Hosts: []coordinator.HostReport{hostWith("a", 2, 1200, ""), hostWith("b", 4, 3, "was lost: \x1b[2J"), hostWith("c", 0, 0, "cannot join: why"), hostWith("d", 1, 0, "")},
	}
	_, ending, _ := strings.Cut(summarize(job, report, conf.Settings{}), "  lost ")
	wantText(t, ending, `   2 attempts, through a fault of a host or the network
  twins   1 second attempt, beside one that lagged
Hosts
  tasks   1,200 on a, 3 on b, 0 on d
  problem b was lost: \x1b[2J
          c cannot join: why
  network 1.0 GiB of the 4.0 GiB between hosts was relayed through this machine
  hint    It is faster to let the hosts reach each other on any TCP port, or to name a network on which they can with --network CIDR.
Done in 2.0 s on 3 of 4 hosts (7 slots).
`)
	closed := conf.Settings{Hosts: []conf.Host{{HostSettings: conf.HostSettings{Network: conf.NoNetwork}}}}
	wantWithin(t, summarizeStreaming(job, report, closed), "the network `none` asks for")
	wantWithin(t, summarizeBriefly(job, report, conf.Settings{}), "relayed through this machine")
	wantText(t, summarizeBriefly(job, report, closed), "")

	summary := (&journal{display: newDisplay(nil, job, nil)}).summary(report, nil, time.Now())
	listed := summary.Hosts[1]
	wantText(t, fmt.Sprint(summary.Slots, summary.Relayed>>30, summary.Steps[0].Lost, summary.Steps[0].Twins, *listed.Tasks), "7 1 2 1 3")

	report.Hosts = nil
	for i := range 40 {
		report.Hosts = append(report.Hosts, hostWith(fmt.Sprint("n", i), 1, 50-i, strings.Repeat("was lost", i%2)))
	}
	wantWithin(t, summarize(job, report, conf.Settings{}), "from 11 on n39 to 50 on n0\n")
	wantWithin(t, summarize(job, report, conf.Settings{}), "n19 was lost\n          and 10 more hosts\n")
}

func TestFailuresOfHosts(t *testing.T) {
	task := func(reason schedule.Reason) error {
		return &coordinator.TaskError{Failure: &streaming.Failure{Cause: "why"}, Host: "h", Reason: reason}
	}
	for want, err := range map[string]error{
		"no host could join; each one's reason is above\n  hint": &coordinator.NoHostsError{},
		"--hosts none":                   &coordinator.NoHostsError{Joined: true},
		"lost or damaged\n  hint":        &coordinator.OutputLostError{},
		"name others with --hosts":       task(schedule.NoFitHost),
		"with mapreduce.map.memory.mb, ": task(schedule.LostTooOften),
	} {
		wantWithin(t, describeFailure(sampleJob(), err, true), want)
		if status := exitStatus(err, exitUsage); status != exitFailed {
			t.Errorf("%v: status %d", err, status)
		}
	}
	wantText(t, describeFailure(sampleJob(), task(schedule.NoFitHost), false), "map 0 failed on h: why\n")
}

func TestQuestionHoldsTheDisplay(t *testing.T) {
	var screen strings.Builder
	d := newDisplay(&screen, sampleJob(), nil)
	d.startBars()
	typed := []string{"maybe", " YES"}
	asker, stop := newAsker(t.Context(), func(_ context.Context, prompt string, _ bool) (line string, _ error) {
		d.Warning("meanwhile")
		d.startBars()
		if d.bars != nil {
			t.Error("bars are drawn during a question")
		}
		line, typed = typed[0], typed[1:]
		say(&screen, prompt+line+"\n")
		return line, nil
	}, d)
	defer stop()
	if yes, err := asker.Confirm(t.Context(), "a\x1b[2J\r\nb?"); !yes || err != nil || d.bars == nil {
		t.Errorf("got %v, %v and bars %v", yes, err, d.bars)
	}
	d.close()
	wantWithin(t, screen.String(), "a\\x1b[2J\nb? (yes/no) maybe\nPlease type yes or no:  YES\ngomr: warning: meanwhile\ngomr: warning: meanwhile\n")
}

func TestStopWithdrawsAQuestion(t *testing.T) {
	asked, ended := make(chan struct{}), make(chan error, 1)
	asker, stop := newAsker(t.Context(), func(ctx context.Context, _ string, _ bool) (string, error) {
		close(asked)
		<-ctx.Done()
		ended <- ctx.Err()
		return "", ctx.Err()
	}, newDisplay(new(strings.Builder), sampleJob(), nil))
	go func() { _, _ = asker.Secret(t.Context(), "secret: ") }()
	<-asked
	if stop(); len(ended) == 0 || !errors.Is(<-ended, context.Canceled) {
		t.Error("the question is still open")
	}
}
