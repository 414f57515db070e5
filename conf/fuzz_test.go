package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzCommandLine(f *testing.F) {
	for _, line := range []string{
		"IO -mapper cat␣t -combiner c -reducer aggregate -numReduceTasks 2 --memory=1G -lazyOutput",
		"-D a=${b} -Db=1 -files t#u -archives t IO -io typedbytes -mapper sh␣-c␣'cat␣t' -cmdenv A=${a}",
		"-input {a,b}*,file:///c -output o -inputreader StreamXmlRecordReader,begin=a,end=b -reducer NONE -file t",
		"-D mapred.text.key.partitioner.options=-k1,1 IO -partitioner ~lib.KeyFieldBasedPartitioner",
	} {
		f.Add(strings.Join(words(line), "\x00"))
	}
	dir := folder(f, map[string]string{"t": ""})
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "conf") {
			t.Skip("-conf would open whatever file the fuzzer names")
		}
		got, err := ParseStreaming(strings.Split(line, "\x00"), dir, testEnviron)
		if err != nil || got.Help != "" {
			return
		}
		job := got.Job.Steps[0]
		mapOnly := job.Reducers == 0
		if job.Sources[0].Map.Kind == Absent || mapOnly != (job.Reduce.Kind == Absent) || mapOnly && job.Combine.Kind != Absent ||
			len(job.Sources[0].Input.Patterns) == 0 || !filepath.IsAbs(job.Output.Path) || job.Shuffle.FieldSeparator == "" {
			t.Fatalf("invalid job %+v", job)
		}
		for _, stage := range []Stage{job.Sources[0].Map, job.Combine, job.Reduce} {
			if stage.Kind == Command && (len(stage.Argv) == 0 || stage.Stdout.Protocol == Lines && stage.Stdout.KeyFields < 1) {
				t.Fatalf("invalid stage %+v", stage)
			}
		}
		names := map[string]bool{}
		for _, file := range job.Files {
			if names[file.Name] || !filepath.IsLocal(file.Name) || !filepath.IsAbs(file.Path) {
				t.Fatalf("invalid files %+v", job.Files)
			}
			names[file.Name] = true
		}
	})
}

func FuzzXML(f *testing.F) {
	f.Add(configuration(property("a", "${b}"), "<property name='b' value='c' final='true'/>"))
	f.Add(configuration("<xi:include href='gone'><xi:fallback>" + include("c.xml") + "</xi:fallback></xi:include>"))
	f.Add("<?xml version='1.0' encoding='latin1'?><configuration>\xe9</configuration>")
	f.Add("\xff\xfe<\x00a\x00/\x00>\x00")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		must(t, os.WriteFile(dir+"/c.xml", []byte(content), 0o644))
		p := newProperties(origin{dir: dir}, new(warnings))
		if err := p.loadXML("c.xml"); err != nil && !strings.Contains(err.Error(), ":") {
			t.Fatalf("the error %q names no place", err)
		}
		if _, ok := p.entries[""]; ok {
			t.Fatal("a property has no name")
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("${a}${${b}}", "${b}${b}", "a")
	f.Add("${env.X:-${a}}", "${b}", "${a}")
	f.Fuzz(func(t *testing.T, written, a, b string) {
		got, err := testProperties("a="+a, "b="+b).expand(written)
		if !strings.Contains(written, "${") && (got != written || err != nil) {
			t.Fatalf("%q became %q, %v", written, got, err)
		}
		if len(got) > max(maxExpanded, len(written)) {
			t.Fatalf("the result has %d bytes", len(got))
		}
	})
}

func FuzzSplitCommand(f *testing.F) {
	f.Add(`sh -c 'a '\''b'\'' "c"' d"e`)
	f.Fuzz(func(t *testing.T, command string) {
		split := splitCommand(command)
		for _, w := range split {
			if w.text == "" || !w.quoted && strings.ContainsAny(w.text, ` '"`) {
				t.Fatalf("bad word %+v", w)
			}
		}
		strip := strings.NewReplacer(" ", "", "'", "", `"`, "", `\`, "").Replace
		if got := strings.Join(texts(split), ""); strip(got) != strip(command) {
			t.Fatalf("the words hold %q", got)
		}
	})
}

func FuzzKeyFields(f *testing.F) {
	f.Add("-nr -k1.2,3.4n -k 2r")
	f.Fuzz(func(t *testing.T, options string) {
		fields, _, err := parseKeyFields(options)
		if err == nil && options != "" && len(fields) == 0 {
			t.Fatal("no fields")
		}
		for _, field := range fields {
			if field.Field < 1 || field.Char < 1 || field.EndField < 0 || field.EndChar < 0 {
				t.Fatalf("bad field %+v", field)
			}
		}
	})
}

func FuzzFieldSelection(f *testing.F) {
	f.Add("3,-1,4-6:0,7-")
	f.Fuzz(func(t *testing.T, spec string) {
		s, err := parseFieldSelection(spec)
		if err != nil {
			return
		}
		if len(s.Key) > maxSelectedFields || len(s.Value) > maxSelectedFields || s.Rest < -1 {
			t.Fatalf("%d key fields, %d value fields, the rest from %d", len(s.Key), len(s.Value), s.Rest)
		}
		for _, field := range append(s.Key, s.Value...) {
			if field < 0 {
				t.Fatalf("field %d", field)
			}
		}
	})
}
