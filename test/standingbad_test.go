package test

import (
	"os"
	"strings"
	"testing"
)

func TestTooFewHostsForTheReplication(t *testing.T) {
	t.Parallel()
	l := newLab(newCluster(t), settings{"hosts": "node[1-2]", "replication": 3})
	l.up().wantWords(`keeps 2 copies`, `replication 3`)
	l.write("file", "content")
	l.do("fs", "put", "file", "gomr:///two")
	wantEqual(t, "the file's hosts", []string{"node1", "node2"}, l.locate("gomr:///two")[0].Hosts)

	before := l.listing()
	l.ends(1, "fs", "put", "--replication", "3", "file", "gomr:///three").wantWords(`gomr:///three`, `3 copies`, `2 hosts`)
	l.ends(1, "fs", "setrep", "3", "gomr:///two").wantWords(`gomr:///two`, `3 copies`, `has 2`)
	wantSameText(t, "the names", before, l.listing())
}

func TestWrongNamesChangeNothing(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node1"})
	longest := strings.Repeat("n", 255)
	files := map[string]string{"file": "content", "inner/" + longest: ""}
	l.put("gomr:///folder", files)
	l.write("file", "other")
	tooLong, tooDeep := "gomr:///new/"+longest+"n", "gomr:///new"+strings.Repeat("/"+longest, 20)
	before := l.listing()
	for _, wrong := range []struct {
		line   string
		status int
		words  string
	}{
		{"fs put file " + tooLong, 1, `256 bytes.*limit is 255`},
		{"fs mkdir -p " + tooLong, 1, `256 bytes.*limit is 255`},
		{"fs mv gomr:///folder/file " + tooLong, 1, `256 bytes.*limit is 255`},
		{"fs put file " + tooDeep, 1, `limit is 4,?096`},
		{"run -i file -o " + tooLong, 2, `256 bytes.*limit is 255`},
		{"fs put file gomr:///../file", 2, `cannot hold \.\.`},
		{"fs mkdir gomr:../../../new", 2, `cannot hold \.\.`},
		{"fs rm -r gomr:///folder/inner/../", 2, `cannot hold \.\.`},
		{"fs rm -r gomr:///", 2, `root`},
		{"run -i file -o gomr:///folder/../../out", 2, `cannot hold \.\.`},
		{"fs mv gomr:///folder gomr:///folder", 1, `into itself`},
		{"fs mv gomr:///folder gomr:///folder/inner/new/folder", 1, `into itself`},
		{"fs cp gomr:///folder gomr:///folder/inner", 1, `into itself`},
		{"fs put file gomr:///folder/file", 1, `exists`},
		{"fs put file gomr:///folder/file/under", 1, `a file has the name of one of its folders`},
	} {
		if r := l.exec("gomr", strings.Fields(wrong.line)...); r.status != wrong.status {
			t.Errorf("gomr %.60s: exit status %d, want %d; stderr:\n%s", wrong.line, r.status, wrong.status, r.tail())
		} else {
			r.wantWords(wrong.words)
		}
		after := l.listing()
		wantSameText(t, "the listing after gomr "+wrong.line[:min(60, len(wrong.line))], before, after)
		before = after
	}
	l.wantFiles("gomr:///folder", files)
}

// keepStores notes all that the hosts store, and returns the function that checks that it is still so.
func (l *lab) keepStores(hosts ...*host) (check func()) {
	l.t.Helper()
	before := map[*host]map[string]string{}
	for _, h := range hosts {
		before[h] = contents(l.t, h.store(""))
	}
	return func() {
		l.t.Helper()
		for h, want := range before {
			wantSameContents(l.t, h.name+"'s store", want, contents(l.t, h.store("")))
		}
	}
}

func TestStoresOfAnotherCluster(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node[1-2]"})
	files := someFiles(1)
	l.put("gomr:///files", files)
	l.down()
	unchanged := l.keepStores(l.hosts[:2]...)

	other := l.elsewhere()
	other.ends(1, "cluster", "up", "lab.yaml").wantWords(`node1 cannot join.*another cluster`, `node2 cannot join`, `gomr cluster recover`)
	unchanged()

	// With a host of its own it comes up, and still leaves the others alone.
	other.set(settings{"hosts": nodes})
	other.up().wantWords(`node1 cannot join.*another cluster`)
	other.wantHostsUp("node3")
	other.down()
	unchanged()

	l.up()
	l.wantFiles("gomr:///files", files)
}

// raiseVersion makes a JSON file that of a later release, and returns the function that undoes it.
func raiseVersion(t reporter, path string) (undo func()) {
	t.Helper()
	content := readFile(t, path)
	must(t, os.WriteFile(path, []byte(strings.Replace(content, `"version": 1`, `"version": 99`, 1)), 0o600))
	return func() { must(t, os.WriteFile(path, []byte(content), 0o600)) }
}

func TestNewerFormats(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node[1-2]"})
	files := someFiles(1)
	l.put("gomr:///files", files)
	l.down()

	undo := raiseVersion(t, l.state("cluster.json"))
	state, unchanged := contents(t, l.state("")), l.keepStores(l.hosts[:2]...)
	for _, verb := range []string{"up", "recover"} {
		l.ends(1, "cluster", verb, "lab.yaml").wantWords(`cluster.json.*version 99`, `newer gomr`)
	}
	wantSameContents(t, "the head's state", state, contents(t, l.state("")))
	unchanged()
	undo()

	raiseVersion(t, l.hosts[0].store("gomr-store.json"))
	unchanged = l.keepStores(l.hosts[0])
	l.up().wantWords(`node1 cannot join.*99.*newer`)
	l.wantFiles("gomr:///files", files)
	l.down()
	unchanged()
}

func TestHeadFromAnOldBackupDeletesNothing(t *testing.T) {
	t.Parallel()
	l := startLab(t, nil)
	early, late := someFiles(1), someFiles(11)
	l.put("gomr:///early", early)
	// In the backup the folder is in the trash, and about to expire.
	l.set(settings{"trash": "1s"})
	trash := decode[[]struct{ Trash string }](t, l.do("fs", "rm", "-r", "--json", "gomr:///early").stdout)[0].Trash
	l.down()
	must(t, os.CopyFS(l.path("backup"), os.DirFS(l.state("names"))))
	l.do("cluster", "up")
	l.do("fs", "mv", trash, "gomr:///early")
	l.put("gomr:///late", late)
	l.down()
	unchanged := l.keepStores(l.hosts...)

	must(t, os.RemoveAll(l.state("names")))
	must(t, os.Rename(l.path("backup"), l.state("names")))
	l.ends(1, "cluster", "up", "lab.yaml").wantWords(`older`, `gomr cluster recover`)
	l.ends(1, "fs", "ls", "gomr:///").wantWords(`gomr cluster recover`)
	l.down()
	unchanged()

	// Nor does one that has lost its names.
	must(t, os.RemoveAll(l.state("names")))
	l.ends(1, "cluster", "up", "lab.yaml").wantWords(`gomr cluster recover`)
	l.down()
	unchanged()

	l.do("cluster", "recover", "lab.yaml")
	l.wantFiles("gomr:///early", early)
	l.wantFiles("gomr:///late", late)
	l.awaitHealth()
}
