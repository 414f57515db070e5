package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/coordinator/record"
)

func TestJobWaitExitsAsTheJobDid(t *testing.T) {
	for state, want := range map[record.State]int{
		record.Succeeded: exitOK, record.Failed: exitFailed, record.Interrupted: exitInterrupted, record.Killed: exitFailed,
	} {
		home := t.TempDir()
		t.Setenv("GOMR_HOME", home)
		running, err := record.Start(home, record.NewID(time.Now()), &conf.Job{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		finished := make(chan error)
		go func() { finished <- running.Finish(state, time.Now()) }()
		stdout, stderr := askJob(t, want, "wait")
		if err := <-finished; err != nil || stdout != "" || !strings.Contains(stderr, string(state)) {
			t.Errorf("%s: stdout %q, stderr %q, %v", state, stdout, stderr, err)
		}
		var view jobView
		stdout, _ = askJob(t, want, "wait", "1", "--json")
		if err := json.Unmarshal([]byte(stdout), &view); err != nil || view.State != state {
			t.Errorf("got %s: %v", stdout, err)
		}
	}
}

func TestJobKill(t *testing.T) {
	home, id := t.TempDir(), record.NewID(time.Now())
	t.Setenv("GOMR_HOME", home)
	running, err := record.Start(home, id, &conf.Job{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	heard := make(chan error, 1)
	stop, err := record.OnKill(home, id, func(cause error) {
		heard <- cause
		_ = running.Finish(record.Interrupted, time.Now())
	})
	if err != nil {
		t.Fatal(err)
	}
	defer stop()

	_, stderr := askJob(t, exitUsage, "kill")
	wantWithin(t, stderr, "needs the job's number")
	_, stderr = askJob(t, exitOK, "kill", "1")
	wantWithin(t, stderr, "Job 0001 was killed by "+record.Whoami()+" after ")
	ending := &coordinator.Error{Err: <-heard}
	wantText(t, describeEnd(sampleJob(), ending, conf.Settings{}), "Killed by "+record.Whoami()+", with gomr job kill.\n")
	askJob(t, exitStatus(ending, exitUsage), "wait", "1")
	_, stderr = askJob(t, exitOK, "kill", "1")
	wantWithin(t, stderr, "nothing left to kill")
}

func TestWaysOutNameTheJobsCluster(t *testing.T) {
	ending := coordinator.Error{Number: "0042", Kept: true, Debuggable: true}
	ways := func(cluster string, args ...string) string {
		return describeWaysOut(&conf.RunCommand{Job: sampleJob(), Settings: conf.Settings{Cluster: cluster}}, args, ending)
	}
	wantText(t, ways("/my keys/lab", "job.yaml"), ""+
		"  find the record:   gomr debug 0042 --cluster '/my keys/lab'\n"+
		"  keep what is done: gomr run job.yaml --cluster '/my keys/lab' --resume\n")
	wantWithin(t, ways("lab", "job.yaml", "--cluster=lab"), "gomr run job.yaml --cluster=lab --resume\n")
	t.Setenv("GOMR_CLUSTER", "lab")
	wantWithin(t, ways("", "job.yaml", "--hosts", "a"), "gomr debug 0042 --cluster none\n")
}

func TestTheShareOfLocalMaps(t *testing.T) {
	done := &coordinator.StepReport{PlacedMaps: 1200, LocalMaps: 1199}
	var p page
	describeWork(&p, done)
	wantWithin(t, p.String(), "  local   99%: 1,199 of 1,200 map tasks ran where most of the input lies\n")
	var summary stepSummary
	summary.addReport(&coordinator.StepReport{PlacedMaps: 4})
	wantWithin(t, toJSON(summary), `"placed_maps": 4,
  "local_maps": 0,
  "local_share": 0`)
}

func TestWhatCannotBeDetachedIsRefused(t *testing.T) {
	t.Setenv("GOMR_HOME", t.TempDir())
	for args, want := range map[string]string{
		"-i gomr:///in -o gomr:///out":                              "--cluster NAME",
		"-i gomr:///in --cluster lab":                               "needs this machine for stdout",
		"-o gomr:///out --cluster lab":                              "needs this machine for stdin",
		"-i gomr:///in -o out --cluster lab":                        "needs this machine for the output out; give it only gomr:///",
		"-i gomr:///in -o gomr:///out --cluster lab --summary file": "gomr job wait --json",
	} {
		var stdout, stderr strings.Builder
		if status := runRun(t.Context(), strings.Fields("--detach -m cat "+args), &stdout, &stderr); status != exitUsage || stdout.Len() > 0 {
			t.Errorf("%s: status %d, stdout %q", args, status, stdout.String())
		}
		wantWithin(t, stderr.String(), want)
	}
}
