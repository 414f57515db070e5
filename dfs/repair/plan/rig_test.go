package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

const (
	testGrace  = 10 * time.Minute
	testLinger = 8 * time.Minute
	plenty     = 1 << 40
)

func epoch() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }

// rig tells a planner a story. A host's store has the host's name.
type rig struct {
	*Planner
	t        *testing.T
	clock    time.Time
	sessions map[string]Session
	hosts    map[Session]string
	calls    map[string]Call
	fresh    []string // actions that have not been expected yet
}

// newRig starts a head that has these members, and none of them there.
func newRig(t *testing.T, members string) *rig {
	config := Config{Grace: testGrace, Linger: testLinger}
	for host := range strings.FieldsSeq(members) {
		config.Members = append(config.Members, Member{Store: replica.StoreID(host), Host: host})
	}
	return &rig{
		Planner: New(config, epoch()), t: t, clock: epoch(),
		sessions: map[string]Session{}, hosts: map[Session]string{}, calls: map[string]Call{},
	}
}

// running starts a head whose hosts are empty and have been there for some minutes.
func running(t *testing.T, hosts string) *rig {
	r := newRig(t, hosts)
	for host := range strings.FieldsSeq(hosts) {
		r.join(host, "")
	}
	r.pass(time.Minute)
	for _, s := range r.stores {
		s.relist = r.clock.Add(2 * MaxAbsence)
	}
	r.expect()
	return r
}

func (r *rig) tell(event Event) {
	for _, action := range r.Step(r.clock, event) {
		var text string
		var call Call
		switch a := action.(type) {
		case Copy:
			var from []string
			for _, place := range a.From {
				from = append(from, place.Host)
			}
			text, call = fmt.Sprintf("copy %s %s>%s", a.ID, strings.Join(from, "+"), r.hosts[a.On]), a.Call
		case Verify:
			text, call = fmt.Sprintf("verify %s %s", a.ID, r.hosts[a.On]), a.Call
		case Delete:
			text, call = fmt.Sprintf("delete %s %s", a.IDs, r.hosts[a.On]), a.Call
		case DropTombstones:
			text = fmt.Sprint("drop ", a.IDs)
		case DrainEnded:
			text = fmt.Sprintf("drained %s: %v", a.Host, a.Err)
		case Cancel:
			text = "cancel"
		default:
			continue
		}
		r.fresh, r.calls[text] = append(r.fresh, text), call
	}
}

// expect checks the actions since the last check.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.fresh, want) {
		r.t.Fatalf("the actions are %q, want %q", r.fresh, want)
	}
	r.fresh = nil
}

func (r *rig) answer(action string, err error) { r.tell(Done{r.calls[action], err}) }

// grant expects some calls, and answers that they worked.
func (r *rig) grant(actions ...string) {
	r.t.Helper()
	r.expect(actions...)
	for _, action := range actions {
		r.answer(action, nil)
	}
}

func (r *rig) pass(d time.Duration) {
	end := r.clock.Add(d)
	for wake := r.Wake(); !wake.IsZero() && !wake.After(end); wake = r.Wake() {
		r.clock = wake
		r.tell(Tick{})
	}
	r.clock = end
}

func (r *rig) arrive(host string, store replica.StoreID) {
	session := Session(len(r.hosts) + 1)
	r.sessions[host], r.hosts[session] = session, host
	r.tell(Joined{session, replica.Place{Store: store, Agent: chunk.Holder(host), Host: host}, replica.Info{Free: plenty}})
}

func (r *rig) list(host, chunks string) {
	var entries []replica.Entry
	for _, id := range ids(chunks) {
		entries = append(entries, replica.Entry{ID: id, Size: 100})
	}
	r.tell(Listed{r.sessions[host], entries})
	r.tell(ListEnded{Session: r.sessions[host]})
}

func (r *rig) join(host, chunks string) {
	r.arrive(host, replica.StoreID(host))
	r.list(host, chunks)
}

func (r *rig) leave(host string) { r.tell(Left{r.sessions[host]}) }

func (r *rig) news(host string, news replica.News) {
	news.Info.Free = plenty
	r.tell(Told{r.sessions[host], news})
}

func (r *rig) setFree(host string, free int64) {
	r.tell(Told{r.sessions[host], replica.News{Info: replica.Info{Free: free}}})
}

func (r *rig) want(id string, replication int, stores string) {
	c := Chunk{ID: chunk.ID(id), Size: 100, Replication: replication}
	for store := range strings.FieldsSeq(stores) {
		c.Stores = append(c.Stores, replica.StoreID(store))
	}
	r.tell(Wanted{[]Chunk{c}})
}

func (r *rig) requireAt(id, want string) {
	r.t.Helper()
	if got := hostsOf(r.Locate(chunk.ID(id))); got != want {
		r.t.Fatalf("%s is at %q, want %q", id, got, want)
	}
}

func hostsOf(places []replica.Place) string {
	var hosts []string
	for _, place := range places {
		hosts = append(hosts, place.Host)
	}
	return strings.Join(hosts, " ")
}

func ids(text string) []chunk.ID {
	var ids []chunk.ID
	for id := range strings.FieldsSeq(text) {
		ids = append(ids, chunk.ID(id))
	}
	return ids
}
