package conf

import (
	"archive/zip"
	"bytes"
	"os"
	"strings"
	"testing"
)

// shipped lists a job's files as NAME<PATH, with paths relative to dir.
func shipped(job Step, dir string) []string {
	var list []string
	for _, file := range job.Files {
		list = append(list, file.Name+"<"+strings.TrimPrefix(file.Path, dir+"/"))
	}
	return list
}

func TestListedFiles(t *testing.T) {
	dir := folder(t, map[string]string{"bin/m.sh": "", "lib/m.sh": "", "a b": "", "x,${y}#%": "", "k.TGZ": "", "z.gz": ""})
	for line, want := range map[string][]string{
		"-files bin/m.sh,lib/m.sh#sub/n,lib/ IO":           {"m.sh<bin/m.sh", "sub/n<lib/m.sh", "lib<lib"},
		"-files=bin/m.sh -files lib IO -file ./bin/m.sh":   {"m.sh<bin/m.sh"},
		"-files file://" + dir + "/a%20b#c,a␣b IO":         {"c<a b", "a b<a b"},
		"-D y=1 IO -file x,${y}#% a␣b":                     {"x,${y}#%<x,${y}#%", "a b<a b"},
		"IO -cacheFile bin/m.sh#1 lib/m.sh#2":              {"1<bin/m.sh", "2<lib/m.sh"},
		"-D mapred.cache.files=file:" + dir + "/z.gz#z IO": {"z<z.gz"},
	} {
		wantEqual(t, line, shipped(parse(t, dir, line).Job.Steps[0], dir), want)
	}

	got := parse(t, dir, "-archives k.TGZ,z.gz IO")
	wantEqual(t, "archives", got.Job.Steps[0].Files, []File{{Path: dir + "/k.TGZ", Name: "k.TGZ", Unpack: true, UnpackLimit: 16 << 30}, {Path: dir + "/z.gz", Name: "z.gz"}})
	wantWarning(t, got, "shipped as it is")
	got = parse(t, dir, "-D gomr.unpack.limit=1M IO -cacheArchive k.TGZ#k")
	wantEqual(t, "limit", got.Job.Steps[0].Files, []File{{Path: dir + "/k.TGZ", Name: "k", Unpack: true, UnpackLimit: 1 << 20}})

	job := parse(t, dir, "IO -mapper ./bin/m.sh␣x -file bin/m.sh").Job.Steps[0]
	wantEqual(t, "rewritten", job.Sources[0].Map.Argv, []string{"m.sh", "x"})
	wantEqual(t, "shipped once", shipped(job, dir), []string{"m.sh<bin/m.sh"})

	for _, test := range [][2]string{
		{"-files gone.py IO", `-files: cannot ship "` + dir + `/gone.py": no such file`},
		{"IO -file gone.py", `-file: cannot ship`},
		{"-files bin/*.sh IO", "globs are not expanded"},
		{"-files bin/m.sh,lib/m.sh IO", "clashes with"},
		{"-files lib,bin/m.sh#lib/x IO", "clashes with"},
		{"-files bin/m.sh#lib/x,lib IO", "clashes with"},
		{"-files z.gz#../z IO", "no name within the task's folder"},
		{"-files z.gz#/z IO", "no name within the task's folder"},
		{"-files z.gz#. IO", "no name within the task's folder"},
		{"-files " + os.DevNull + " IO", "neither a regular file nor a folder"},
	} {
		wantError(t, dir, test[0], test[1])
	}
}

func TestNamedFiles(t *testing.T) {
	root := folder(t, map[string]string{
		"tool": "", "j[1]/bin/m.py": "", "j[1]/t.tsv": "", "j[1]/my list": "", "j[1]/r.awk": "", "j[1]/other": "",
		"j[1]/in/deep/a": "", "j[1]/logs/jan.log": "", "j[1]/logs/may.log": "", "j[1]/big": "",
	})
	dir := root + "/j[1]"
	must(t, os.Truncate(dir+"/big", maxUnasked+1))
	for link, target := range map[string]string{"inner": "t.tsv", "outer": "../tool", "up": "..", "alias": "in/deep/a"} {
		must(t, os.Symlink(target, dir+"/"+link))
	}
	for _, test := range []struct {
		line    string
		files   []string
		argv    []string
		warning string
	}{
		{line: "IO -mapper ./bin/m.py␣--table=t.tsv␣bin -reducer awk␣-f␣r.awk␣t.tsv", files: []string{"bin/m.py<bin/m.py", "t.tsv<t.tsv", "r.awk<r.awk"}},
		{line: `IO -mapper sh␣-c␣'bin/m.py<t.tsv|grep␣-f␣"my␣list"'`, files: []string{"bin/m.py<bin/m.py", "my list<my list", "t.tsv<t.tsv"}},
		{line: "IO -mapper cat␣inner␣" + dir + "/other", files: []string{"inner<inner"}},
		{line: "-files other#t.tsv,logs#bin IO -mapper bin/m.py␣t.tsv", files: []string{"t.tsv<other", "bin<logs"}},
		{line: "IO -mapper cat -reducer r.awk -numReduceTasks 0"},
		{line: "IO -mapper cat␣in/deep/a␣alias", warning: `"alias", which is not in the task's folder because it is among the job's input`},
		{line: "-input l*/{jan,feb}.lo[!x] -output out -mapper cat␣logs/jan.log␣logs/may.log", files: []string{"logs/may.log<logs/may.log"}, warning: "job's input"},
		{line: "IO -mapper cat␣big", warning: "larger than 64 MiB"},
		{line: "IO -mapper cat␣outer␣up/tool", argv: []string{"cat", "outer", "up/tool"}, warning: "a link leads out"},
		{line: "IO -mapper ./outer", argv: []string{dir + "/./outer"}},
		{line: "IO -mapper ../tool␣../tool␣..␣../gone", argv: []string{dir + "/../tool", dir + "/../tool", "..", "../gone"}},
		{line: "IO -mapper sh␣-c␣'../tool␣|␣cat'", warning: "use its absolute path, or ship it with -files"},
	} {
		got := parse(t, dir, test.line)
		wantEqual(t, test.line, shipped(got.Job.Steps[0], dir), test.files)
		if test.argv != nil {
			wantEqual(t, test.line, got.Job.Steps[0].Sources[0].Map.Argv, test.argv)
		}
		if test.warning != "" {
			wantWarning(t, got, test.warning)
		} else {
			wantEqual(t, test.line, got.Warnings, nil)
		}
	}
}

func TestClassInLibjarsIsRefused(t *testing.T) {
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	_, err := archive.Create("com/example/Sum.class")
	must(t, err)
	must(t, archive.Close())
	dir := folder(t, map[string]string{"lib/a.jar": jar.String()})
	wantError(t, dir, "-libjars lib/* IO -mapper cat -reducer com.example.Sum", `-reducer: gomr runs no Java and has no class "com.example.Sum"`)
}
