package namespace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"pgregory.net/rapid"
)

// call is one operation. Its id is its own, and for a commit or an abandon that of the create.
type call struct {
	op, a, b string
	id       int64
}

// thing is a file of that size, a folder, or a name that a draft has taken.
type thing struct {
	kind byte
	id   int64
}

// model is the whole namespace, by path. A draft's name moves with its folder.
type model map[string]thing

func under(name, top string) bool {
	return top == "/" || name == top || strings.HasPrefix(name, top+"/")
}

// status says why name is not there, if it is not.
func (m model) status(name string) string {
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		if m[dir].kind == 'f' {
			return "ENOTDIR"
		}
	}
	if kind := m[name].kind; kind != 'd' && kind != 'f' {
		return "ENOENT"
	}
	return ""
}

func (m model) mkdir(dir string) string {
	for ; dir != "/"; dir = path.Dir(dir) {
		if m[dir].kind == 0 {
			m[dir] = thing{kind: 'd'}
		} else if m[dir].kind != 'd' {
			return "ENOTDIR"
		}
	}
	return ""
}

func (m model) cut(top string) model {
	taken := model{}
	for name, t := range m {
		if under(name, top) {
			taken[name[len(top):]] = t
			delete(m, name)
		}
	}
	return taken
}

func (m model) paste(top string, taken model) {
	for rest, t := range taken {
		m[top+rest] = t
	}
}

// step returns a call's result, and the model after it.
func (m model) step(c call) (string, model) {
	next := maps.Clone(m)
	result := next.apply(c)
	if strings.HasPrefix(result, "E") {
		return result, m
	}
	return result, next
}

func (m model) apply(c call) string {
	missing := m.status(c.a)
	switch c.op {
	case "mkdir":
		return m.mkdir(c.a)
	case "create":
		if err := m.mkdir(path.Dir(c.a)); err != "" {
			return err
		}
		if m[c.a].kind != 0 {
			return "EEXIST"
		}
		m[c.a] = thing{'w', c.id}
		return ""
	case "commit":
		if m[c.a] != (thing{'w', c.id}) {
			return "ENOENT"
		}
		m[c.a] = thing{'f', c.id}
		return ""
	case "abandon":
		maps.DeleteFunc(m, func(_ string, t thing) bool { return t == thing{'w', c.id} })
		return ""
	case "remove":
		if missing == "" {
			m.cut(c.a)
		}
		return strings.TrimPrefix(missing, "ENOENT")
	}
	if missing != "" {
		return missing
	}
	switch c.op {
	case "replace":
		if m[c.a].kind == 'd' || m[c.b].kind == 'd' {
			return "EISDIR"
		}
		if c.a == c.b {
			return ""
		}
		if m[c.b].kind == 'f' {
			delete(m, c.b)
		}
		fallthrough
	case "rename":
		switch {
		case m.status(c.b) == "ENOTDIR":
			return "ENOTDIR"
		case under(c.b, c.a) && c.a != c.b:
			return "EINVAL"
		case m.status(path.Dir(c.b)) != "":
			return "ENOENT"
		case m[c.b].kind != 0:
			return "EEXIST"
		}
		m.paste(c.b, m.cut(c.a))
	case "exchange":
		if err := m.status(c.b); err != "" || c.a == c.b {
			return err
		}
		if under(c.a, c.b) || under(c.b, c.a) {
			return "EINVAL"
		}
		a, b := m.cut(c.a), m.cut(c.b)
		m.paste(c.a, b)
		m.paste(c.b, a)
	case "stat":
		return fmt.Sprint(m.size(c.a))
	case "list":
		if m[c.a].kind != 'd' {
			return "ENOTDIR"
		}
		var listed strings.Builder
		for _, name := range slices.Sorted(maps.Keys(m.contents())) {
			if path.Dir(name) == c.a {
				fmt.Fprint(&listed, path.Base(name), m.size(name), " ")
			}
		}
		return listed.String()
	}
	return ""
}

func (m model) size(name string) int64 {
	if m[name].kind == 'd' {
		return -1
	}
	return m[name].id
}

func (m model) contents() map[string]int64 {
	contents := map[string]int64{}
	for name, t := range m {
		if t.kind != 'w' && name != "/" {
			contents[name] = m.size(name)
		}
	}
	return contents
}

// actor makes calls for real.
type actor struct {
	*cluster
	client *Client
	drafts map[call]*Draft
}

func (c *cluster) actor() *actor { return &actor{c, c.client(), map[call]*Draft{}} }

// next makes up a call from a source of numbers below n.
func (a *actor) next(id int64, draw func(n int) int) call {
	name := func() (name string) {
		for range 1 + draw(2) + draw(4)/3 {
			name += "/" + "ab"[draw(2):][:1]
		}
		return name
	}
	ops := []string{"mkdir", "create", "create", "rename", "rename", "replace", "exchange", "remove", "stat", "list", "commit", "commit", "commit", "abandon"}
	op := ops[draw(len(ops))]
	if op != "commit" && op != "abandon" {
		return call{op, name(), name(), id}
	}
	open := slices.SortedFunc(maps.Keys(a.drafts), func(a, b call) int { return int(a.id - b.id) })
	if len(open) == 0 {
		return call{op: "list", a: "/"}
	}
	draft := open[draw(len(open))]
	draft.op = op
	return draft
}

func (a *actor) do(ctx context.Context, c call) string {
	size := func(e Entry) int64 {
		if e.Dir {
			return -1
		}
		return e.Size
	}
	var result strings.Builder
	var err error
	switch create := (call{"create", c.a, c.b, c.id}); c.op {
	case "mkdir":
		err = a.client.Mkdir(ctx, c.a)
	case "rename":
		err = a.client.Rename(ctx, c.a, c.b)
	case "replace":
		err = a.client.Replace(ctx, c.a, c.b)
	case "exchange":
		err = a.client.Exchange(ctx, c.a, c.b)
	case "remove":
		err = a.client.Remove(ctx, c.a)
	case "create":
		var draft *Draft
		if draft, err = a.client.Create(ctx, c.a, 0, Placement{Size: c.id}); err == nil {
			a.drafts[c] = draft
		}
	case "commit":
		draft := a.drafts[create]
		if _, err = draft.Commit(ctx, []Written{a.put(draft.First, c.id)}); err == nil {
			delete(a.drafts, create)
		}
	case "abandon":
		err = a.drafts[create].Abandon(ctx)
		delete(a.drafts, create)
	case "stat":
		var entry Entry
		entry, err = a.client.Stat(ctx, c.a)
		fmt.Fprint(&result, size(entry))
	case "list":
		var entries []Entry
		entries, err = a.client.List(ctx, c.a)
		for _, entry := range entries {
			fmt.Fprint(&result, entry.Name, size(entry), " ")
		}
	}
	if _, named := errors.AsType[*fs.PathError](err); named {
		return encodeError(err).Code
	} else if err != nil {
		return err.Error()
	}
	return result.String()
}

func TestNamespaceFollowsItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t, 1, Config{})
		a, want := c.actor(), model{"/": {kind: 'd'}}
		for id := range int64(rapid.IntRange(20, 50).Draw(t, "calls")) {
			if rapid.IntRange(0, 40).Draw(t, "crash") == 20 {
				c.restart()
			}
			next := a.next(id+1, func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") })
			var result string
			result, want = want.step(next)
			if got := a.do(t.Context(), next); got != result {
				t.Fatalf("%v gave %q; want %q", next, got, result)
			}
		}
		equal(t, c.contents("/"), want.contents())

		check(t, a.client.Close())
		usage := Usage{Folders: 1}
		for _, size := range want.contents() {
			if size < 0 {
				usage.Folders++
			} else {
				usage.Files, usage.Bytes, usage.Stored = usage.Files+1, usage.Bytes+size, usage.Stored+size
			}
		}
		equal(t, must(c.client().Usage(t.Context(), "/")), usage)
		check(t, c.server.tidy(t.Context()))
		check(t, c.server.Close())

		recovered := c.recoverFrom(c.hosts...)
		equal(t, c.contents("/"), want.contents())
		equal(t, [2]int64{recovered.Files, recovered.Bytes}, [2]int64{usage.Files, usage.Bytes})
		equal(t, must(c.client().Check(t.Context(), "/", true, func(d Damage) { t.Errorf("%+v", d) })),
			Checked{Usage: usage, Chunks: usage.Files, Verified: usage.Files})
	})
}

func TestHistoryUnderFaultsIsLinearizable(t *testing.T) {
	const clients, calls = 4, 250
	c := newCluster(t, 1, Config{})
	var clock, made atomic.Int64
	histories := make([][]porcupine.Operation, clients)
	progress := make(chan struct{}, 1)
	var actors sync.WaitGroup
	for number := range clients {
		a, random := c.actor(), rand.New(rand.NewPCG(uint64(number), 1))
		actors.Go(func() {
			for range calls {
				next := a.next(made.Add(1), random.IntN)
				op := porcupine.Operation{ClientId: number, Input: next, Call: clock.Add(1)}
				op.Output, op.Return = a.do(t.Context(), next), clock.Add(1)
				histories[number] = append(histories[number], op)
				select {
				case progress <- struct{}{}:
				default:
				}
			}
		})
	}
	go func() {
		actors.Wait()
		close(progress)
	}()
	random, crashes := rand.New(rand.NewPCG(1, 2)), 0
	for range progress {
		if fault := random.IntN(40); fault == 0 {
			crashes++
			c.restart()
		} else if fault < 10 {
			c.cut()
		}
	}
	if crashes == 0 {
		t.Error("the head never crashed")
	}
	result := porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return model{"/": {kind: 'd'}} },
		Step: func(state, input, output any) (bool, any) {
			result, next := state.(model).step(input.(call))
			return result == output, next
		},
		Equal: func(a, b any) bool { return maps.Equal(a.(model), b.(model)) },
	}, slices.Concat(histories...), time.Minute)
	if result != porcupine.Ok {
		t.Errorf("the history is %s: %v", result, histories)
	}
}
