package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
)

// sampleHome returns a home with a copy of the state that version 1 has written, as the cluster lab.
func sampleHome(t *testing.T) string {
	home := t.TempDir()
	must(t, os.CopyFS(string(folderOf(home, "lab")), os.DirFS("testdata/v1")))
	return home
}

func sampleRecord() record {
	common := hostSettings{Scratch: "~/s", Slots: 4, Memory: 1 << 30, Network: "10.1.0.0/16", Data: []string{"/a", "/b"}}
	return record{
		Version: 1, Name: "lab", ID: "SAMPLE", Epoch: 2, Listen: "127.0.0.1:0", Port: 24680,
		Start: conf.Launched, Launcher: []string{"enter", "{host}"}, SSHConfig: "/etc/lab/ssh", Common: common,
		Hosts: []member{
			{Name: "node1", Start: conf.Launched, Settings: common, Listed: true},
			{Name: "localhost", Start: conf.Local},
			{Name: "pod", Start: conf.ByHand, Settings: hostSettings{Slots: 1}, Added: true, Guessed: true},
		},
		Removed: []string{"old"}, Replication: 2, ChunkSize: 1 << 20,
		Trash: 3_600_000, RepairGrace: 90_000, Lease: 2000, JobRetention: 86_400_000, JobHistory: 10,
	}
}

func TestVersion1Opens(t *testing.T) {
	f := folderOf(sampleHome(t), "lab")
	got, err := f.readRecord()
	must(t, err)
	wantEqual(t, "the difference", cmp.Diff(sampleRecord(), got), "")

	c, err := readCredentials(f.path(credentialsFile))
	must(t, err)
	wantEqual(t, "the credentials", c.Cluster+" "+strings.Join(c.Addresses, " "), "lab head.example:24680 127.0.0.1:24680")
	authority, err := f.openAuthority()
	must(t, err)
	issued, err := authority.Issue("new")
	must(t, err)
	wantEqual(t, "they are the authority's", bytes.Equal(issued.Authority, c.Authority), true)
}

func TestStatesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2, "hosts": 7}`:   "version 2 of its format",
		`{"version": 1, "lis`:          "is damaged",
		`{"version": 1}`:               "is damaged",
		string(encode(sampleRecord())): "list of files, is gone; `gomr cluster recover FILE`",
	} {
		home := sampleHome(t)
		path := folderOf(home, "lab").path(recordFile)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Open(t.Context(), Config{Home: home, Name: "lab", Spec: conf.LocalCluster("lab")})
		wantError(t, err, want)
		after, err := os.ReadFile(path)
		must(t, err)
		wantEqual(t, "the record", string(after), text)
		wantEqual(t, "a namespace was made", folderOf(home, "lab").has(namesFolder), false)
	}
}

func TestFind(t *testing.T) {
	home := t.TempDir()
	found := func(named string) string {
		target, err := find(conf.Settings{Home: home, Cluster: named})
		if err != nil {
			return err.Error()
		}
		return "found " + strings.TrimPrefix(string(target.folder), filepath.Join(home, "clusters")+"/")
	}
	for _, step := range []struct{ add, named, want string }{
		{"", "", "there is no cluster; start one"},
		{"lab", "", "found lab"},
		{"", "lob", "there is no cluster lob in " + home + "/clusters, which has lab;"},
		{"", home + "/clusters/lab/credentials", "found lab"},
		{"other", "", "there are several clusters: lab, other;"},
		{"", "other", "found other"},
		{"default", "", "found default"},
	} {
		if f := folderOf(home, step.add); step.add != "" {
			must(t, f.create())
			must(t, f.write(recordFile, nil))
		}
		if got := found(step.named); !strings.HasPrefix(got, step.want) {
			t.Errorf("%+v: got %q", step, got)
		}
	}
}

func TestAHostKeepsItsNameAndItsFolders(t *testing.T) {
	spec := func(name string, data ...string) *conf.Cluster {
		return &conf.Cluster{Start: conf.Launched, Replication: 3, Hosts: []conf.Host{{Name: name, HostSettings: conf.HostSettings{Data: data}}}}
	}
	full := func(string) (store, data bool) { return true, true }
	first, err := record{}.following(spec("Node1", "/a"), full)
	must(t, err)
	next, err := first.following(spec("node1", "/b", "/a"), full)
	must(t, err)
	wantEqual(t, "the hosts", cmp.Diff(next.Hosts, []member{{Name: "Node1", Start: conf.Launched, Settings: hostSettings{Data: []string{"/b", "/a"}}, Listed: true}}), "")
	_, err = next.following(spec("node1", "/b"), full)
	wantError(t, err, "Node1 may hold data in /a")
	_, err = next.following(spec("node1"), func(string) (store, data bool) { return true, false })
	must(t, err)
}

func FuzzCredentials(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1/credentials")
	must(f, err)
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content []byte) {
		if c, err := parseCredentials("file", content); err == nil {
			_, err := c.forCalls().Load()
			must(t, err)
		}
	})
}

func TestAHostThatStaysIsNotListedUnderAnotherUser(t *testing.T) {
	r := record{Start: conf.Launched, Hosts: []member{{Name: "n1", Start: conf.Launched, Listed: true}}}
	spec := &conf.Cluster{Start: conf.Launched, Hosts: []conf.Host{{Name: "root@n1"}}}
	_, err := r.following(spec, func(string) (store, data bool) { return true, true })
	wantError(t, err, `"n1" is the same machine as "root@n1"`, "gomr cluster remove n1")
	_, err = r.following(spec, func(string) (store, data bool) { return true, false })
	must(t, err)
}

func TestChoose(t *testing.T) {
	home := t.TempDir()
	for _, step := range []struct {
		add, named, want string
		made             bool
	}{
		{"", "", "default", true},
		{"lab", "", "lab", false},
		{"", "default", "default", true},
		{"default", "", "default", false},
	} {
		if f := folderOf(home, step.add); step.add != "" {
			must(t, f.create())
			must(t, f.write(recordFile, nil))
		}
		if name, spec, err := Choose(conf.Settings{Home: home, Cluster: step.named}, nil); err != nil || name != step.want || (spec != nil) != step.made {
			t.Errorf("%+v: got %s, %v, %v", step, name, spec, err)
		}
	}
}

func TestAStuckHeadIsNamed(t *testing.T) {
	f := folderOf(t.TempDir(), "lab")
	leave, err := f.occupy(t.Context())
	must(t, err)
	wantError(t, targetIn(f).explain("lab", os.ErrDeadlineExceeded), "stuck", fmt.Sprintf("`kill -KILL %d`", os.Getpid()))
	leave()
	wantEqual(t, "the holder afterwards", f.holder(), 0)
}
