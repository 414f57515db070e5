package queue

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/coordinator/record"
	"gomr/coordinator/schedule"
)

// bubble runs test on a fake clock. yamux pools timers, which may not cross
// between clocks; two collections empty the pool.
func bubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		runtime.GC()
		runtime.GC()
		test(t)
	})
	runtime.GC()
	runtime.GC()
}

// attached is a job that a test drives by hand. Its output is gomr:///out.
type attached struct {
	*user
	coordinator.Ticket
	staging string
}

func (s *site) attach() attached {
	s.t.Helper()
	synctest.Wait()
	u, id := s.user(), record.NewID(time.Now())
	job := &conf.Job{Name: "pages", Steps: []conf.Step{{Output: conf.Output{Path: "gomr:///out"}}}}
	given, err := u.Register(s.t.Context(), id, job, []string{"gomr:///.gomr-" + id})
	must(s.t, err)
	s.t.Cleanup(given.(*ticket).end)
	write(s.t, s.path(".gomr-"+id+"/map-0/part"), "", 0o644)
	return attached{u, given, s.path(".gomr-" + id)}
}

// settle lets every call that is due arrive.
func settle() {
	time.Sleep(2 * retryPause)
	synctest.Wait()
}

func (a attached) wantAllowed(t *testing.T, want schedule.Allowance) {
	t.Helper()
	settle()
	select {
	case got := <-a.Allowances():
		if got.Slots != want.Slots || len(got.Others) != len(want.Others) || got.Others["a"] != want.Others["a"] {
			t.Errorf("job %s is allowed %v, want %v", a.Number(), got, want)
		}
	default:
		t.Errorf("job %s has no new allowance, want %v", a.Number(), want)
	}
}

func holding(slots int) map[string]schedule.Load {
	return map[string]schedule.Load{"a": {Slots: slots}}
}

func statusOf(done int) record.Status {
	return record.Status{Steps: []record.StepStatus{{Name: "count", Maps: 9, MapsDone: done}}}
}

func TestJobsShareTheSlots(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		first := s.attach()
		first.wantAllowed(t, schedule.Allowance{Slots: 8})
		for held := range 9 {
			first.Report(schedule.Usage{Demand: 100, Held: holding(held)})
		}
		if settle(); len(first.Allowances()) > 0 {
			t.Error("an allowance that has not changed was sent again")
		}

		second := s.attach()
		second.wantAllowed(t, schedule.Allowance{Slots: 4, Others: holding(8)})
		second.Report(schedule.Usage{Demand: 3})
		first.wantAllowed(t, schedule.Allowance{Slots: 5})

		must(t, first.Finish(t.Context(), record.Succeeded, statusOf(9)))
		second.wantAllowed(t, schedule.Allowance{Slots: 8})
		if job := s.find("1"); job.State != record.Succeeded || job.Steps[0].MapsDone != 9 || job.Owner != record.Whoami() || s.server.Running() != 1 {
			t.Errorf("got %+v, with %d running", job, s.server.Running())
		}
		if len(first.stopped) > 0 {
			t.Errorf("a job that had finished was stopped: %v", <-first.stopped)
		}
	})
}

func TestAVanishedDriversJobIsKilled(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		gone, other := s.attach(), s.attach()
		gone.Report(schedule.Usage{Demand: 100, Held: holding(8)})
		other.wantAllowed(t, schedule.Allowance{Slots: 4, Others: holding(8)})

		back := gone.vanish()
		other.wantAllowed(t, schedule.Allowance{Slots: 8})
		time.Sleep(graceTime - time.Second)
		back()
		time.Sleep(time.Minute)
		if job := s.find("1"); job.State != record.Running || !exists(gone.staging) {
			t.Fatalf("a driver that was back in time: %+v", job)
		}

		back = gone.vanish()
		if job := s.wait("1"); job.State != record.Killed || job.KilledBy != "" || exists(gone.staging) || !exists(other.staging) {
			t.Errorf("got %+v; its staging is there: %v", job, exists(gone.staging))
		}
		back()
		if cause := <-gone.stopped; !errors.Is(cause, errGivenUp) {
			t.Errorf("it was stopped with %v", cause)
		}
		if err := gone.Publishing(t.Context()); err == nil {
			t.Error("it may still publish")
		}
		must(t, gone.Finish(t.Context(), record.Interrupted, statusOf(1)))
		if job := s.find("1"); job.State != record.Killed {
			t.Errorf("it ended again: %+v", job)
		}
	})
}

func TestADriverThatVanishesWhilePublishing(t *testing.T) {
	for name, test := range map[string]struct {
		old, appears bool
		want         record.State
	}{
		"before the rename":   {false, false, record.Killed},
		"after the rename":    {false, true, record.Succeeded},
		"before the exchange": {true, false, record.Killed},
		"after the exchange":  {true, true, record.Succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				s := newSite(t).start()
				if test.old {
					write(t, s.path("out/_SUCCESS"), "", 0o644)
					must(t, os.Chtimes(s.path("out/_SUCCESS"), time.Time{}, time.Unix(1e9, 0)))
				}
				a := s.attach()
				must(t, a.Publishing(t.Context()))
				if test.appears {
					write(t, s.path("out/_SUCCESS"), "", 0o644)
				}
				a.vanish()
				if job := s.wait("1"); job.State != test.want || exists(a.staging) {
					t.Errorf("got %+v; its staging is there: %v", job, exists(a.staging))
				}
			})
		})
	}
}

func TestAnotherJobsOutputIsNoSuccess(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		gone, rival := s.attach(), s.attach()
		must(t, gone.Publishing(t.Context()))
		gone.vanish()
		must(t, rival.Publishing(t.Context()))
		write(t, s.path("out/_SUCCESS"), "", 0o644)
		if job := s.wait("1"); job.State != record.Killed {
			t.Errorf("got %+v", job)
		}
	})
}

func TestATicketOutlastsTheHead(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		a, gone := s.attach(), s.attach()
		a.Log("map-00001-0", []byte("before\n"))
		a.Update(statusOf(3))
		a.Report(schedule.Usage{Demand: 2, Held: holding(2)})
		settle()
		gone.vanish()
		s.stop()
		a.Log("map-00001-0", []byte("meanwhile\n"))
		time.Sleep(time.Minute)

		s.start()
		if job := s.wait("2"); job.State != record.Killed || exists(gone.staging) {
			t.Errorf("the job whose driver stayed away: %+v", job)
		}
		if job := s.find("1"); job.State != record.Running || job.Steps[0].MapsDone != 3 || !exists(a.staging) {
			t.Errorf("the job whose driver came back: %+v", job)
		}
		next := s.attach()
		next.wantAllowed(t, schedule.Allowance{Slots: 6, Others: holding(2)})
		a.Log("map-00001-0", []byte("after\n"))
		must(t, a.Finish(t.Context(), record.Succeeded, statusOf(9)))
		if diff := cmp.Diff(map[string]string{"map-00001-0": "before\nmeanwhile\nafter\n"}, s.logs("1")); diff != "" || a.Number() != "0001" || next.Number() != "0003" {
			t.Errorf("jobs %s and %s; logs: %s", a.Number(), next.Number(), diff)
		}
	})
}

func TestLogsThatWaitAreBounded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		a := s.attach()
		back := a.vanish()
		a.Log("first", []byte("it holds up the rest\n"))
		settle()
		lines := []byte(strings.Repeat("x", 1<<20-1) + "\n")
		for range maxUnsent>>20 + 4 {
			a.Log("many", lines)
		}
		back()
		settle()
		a.Log("many", []byte("last\n"))
		must(t, a.Finish(t.Context(), record.Failed, statusOf(0)))
		if got := s.logs("1")["many"]; got != strings.Repeat(string(lines), maxUnsent>>20-1)+leftOut+"last\n" {
			t.Errorf("got %d bytes, ending in %q", len(got), got[len(got)-200:])
		}
	})
}

func TestKillingAnAttachedJob(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		obedient, deaf, publishing := s.attach(), s.attach(), s.attach()
		must(t, publishing.Publishing(t.Context()))
		for _, a := range []attached{obedient, deaf, publishing} {
			must(t, s.user().Kill(t.Context(), &record.Info{Number: a.Number()}))
			if killed, ok := errors.AsType[*record.KilledError](<-a.stopped); !ok || killed.By != record.Whoami() {
				t.Errorf("job %s was stopped with %v", a.Number(), killed)
			}
		}
		must(t, obedient.Finish(t.Context(), record.Interrupted, statusOf(1)))
		for _, number := range []string{"1", "2"} {
			if job := s.wait(number); job.State != record.Killed || job.KilledBy != record.Whoami() {
				t.Errorf("got %+v", job)
			}
		}
		time.Sleep(time.Minute)
		if exists(obedient.staging) || exists(deaf.staging) || !exists(publishing.staging) {
			t.Error("the wrong stagings are left")
		}
		must(t, publishing.Finish(t.Context(), record.Succeeded, statusOf(9)))
		if job := s.find("3"); job.State != record.Succeeded || job.KilledBy != "" {
			t.Errorf("got %+v", job)
		}
	})
}

func TestRetirement(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		s.server.Retain(time.Minute, 2)
		s.attach()
		for range 3 {
			a := s.attach()
			a.Log("map-00000-0", []byte("text\n"))
			must(t, a.Finish(t.Context(), record.Succeeded, statusOf(9)))
			time.Sleep(10 * time.Second)
		}
		want := func(numbers ...string) {
			t.Helper()
			jobs, err := s.user().List(t.Context())
			must(t, err)
			var got []string
			for _, job := range jobs {
				got = append(got, job.Number)
			}
			folders, err := os.ReadDir(s.root + "/queue/jobs")
			if diff := cmp.Diff(numbers, got); diff != "" || err != nil || len(folders) != len(numbers)-1 {
				t.Errorf("%s; folders %v, %v", diff, folders, err)
			}
		}
		want("0004", "0003", "0001")
		time.Sleep(45 * time.Second)
		want("0004", "0001")
		time.Sleep(time.Minute)
		if _, err := s.user().Find(t.Context(), "4"); !errors.Is(err, record.ErrNotFound) {
			t.Errorf("got %v", err)
		}

		s.stop()
		write(t, s.root+"/queue/jobs/upload-1/job", "", 0o600)
		s.start()
		want("0001")
		if number := s.attach().Number(); number != "0005" {
			t.Errorf("a number was given again: %s", number)
		}
	})
}

func TestAJobThatIsHalfPublishedSaysSoAndDestroysNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newSite(t).start()
		settle()
		u, id := s.user(), record.NewID(time.Now())
		var job conf.Job
		var stagings []string
		for _, name := range []string{"a", "b"} {
			job.Steps = append(job.Steps, conf.Step{Output: conf.Output{Path: "gomr:///" + name, Overwrite: true}})
			stagings = append(stagings, "gomr:///.gomr-"+name+"-"+id)
			write(t, s.path(name+"/_SUCCESS"), "old", 0o644)
			must(t, os.Chtimes(s.path(name+"/_SUCCESS"), time.Time{}, time.Unix(1e9, 0)))
			write(t, s.path(".gomr-"+name+"-"+id+"/tree/_SUCCESS"), "new", 0o644)
		}
		held, err := u.Register(t.Context(), id, &job, stagings)
		must(t, err)
		t.Cleanup(held.(*ticket).end)
		must(t, held.Publishing(t.Context()))
		must(t, s.files.Exchange(t.Context(), "/.gomr-a-"+id+"/tree", "/a"))
		u.vanish()
		ended := s.wait("1")
		if ended.State != record.Killed || !strings.Contains(ended.Failure, "only gomr:///a had appeared") || !strings.Contains(ended.Failure, "gomr:///.trash/.gomr-a-"+id) {
			t.Errorf("got %+v", ended)
		}
		if read(t, s.path(".trash/.gomr-a-"+id+"/tree/_SUCCESS")) != "old" || read(t, s.path(".trash/.gomr-b-"+id+"/tree/_SUCCESS")) != "new" {
			t.Error("the trash lacks the old a or the new b")
		}
		s.wantNoStaging()
	})
}
