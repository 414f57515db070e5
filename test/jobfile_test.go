package test

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

func inUTF16(text string, bigEndian bool) string {
	var order binary.AppendByteOrder = binary.LittleEndian
	if bigEndian {
		order = binary.BigEndian
	}
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func configuration(pairs ...string) string {
	text := "<configuration>\n"
	for i := 0; i < len(pairs); i += 2 {
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", pairs[i], pairs[i+1])
	}
	return text + "</configuration>\n"
}

func TestJobFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	const command = "sed s/e/é/ |\n  cat"
	for name, text := range map[string]string{
		"job.yaml": "input: in\nmap: |\n  " + command + "\ngroup_by: 1\n",
		"job.xml":  configuration("gomr.input", "in", "gomr.map", command, "gomr.group_by", "1"),
	} {
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for form, saved := range map[string]string{
			"clean": text, "BOM": "\ufeff" + text, "CRLF": crlf, "UTF-16LE": inUTF16(crlf, false), "UTF-16BE": inUTF16(text, true),
		} {
			t.Run(name+"/"+form, func(t *testing.T) {
				t.Parallel()
				s := newSandbox(t)
				s.write("in", "tea\ncafe\n")
				s.write(name, saved)
				s.run(name).wantStdout("café\ntéa\n")
			})
		}
	}
}

func TestWrongJobFiles(t *testing.T) {
	bomb := "env:\n  a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	runJobCases(t, map[string]jobCase{
		"all faults at once": {job: "mapp: cat\nreducers: many\noutput: ${dya}\nparams: {day: 1}\ncompress: gzp", status: 2,
			words: words(`job.yaml:2.*mapp.*\bmap\b`, `job.yaml:3.*many`, `job.yaml:4.*dya.*day`, `job.yaml:6.*gzp.*gzip`)},
		"a repeated key":       {job: "map: cat\nmap: tac", status: 2, words: words(`job.yaml:3.*map`)},
		"a tag":                {job: "map: !!python/name:os.system x", status: 2, words: words(`job.yaml:2.*tag`)},
		"a tab for an indent":  {job: "env:\n\tA: b", status: 2, words: words(`job.yaml:3.*tab`)},
		"an open shell quote":  {job: "map: awk '{ print", status: 2, words: words(`job.yaml:2.*quote`)},
		"a step that is not":   {job: "files: {n: 'step:nowhere'}", status: 2, words: words(`job.yaml:2.*nowhere`)},
		"too large":            {job: strings.Repeat("# a comment\n", 100_000), status: 2, words: words(`job.yaml`, `1 MiB`)},
		"too deep":             {job: "env: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), status: 2, words: words(`job.yaml`, `nest|deep`)},
		"aliases that explode": {job: bomb, status: 2, words: words(`job.yaml`, `alias|deep`)},
	})
}

func TestHadoopsJobXMLRunsAsItIs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "b\na\n")
	s.write("job.xml", configuration("mapreduce.input.fileinputformat.inputdir", "in", "mapreduce.output.fileoutputformat.outputdir", "out",
		"stream.map.streamprocessor", "cat", "stream.reduce.streamprocessor", "cat"))
	s.run("job.xml")
	s.wantOutput("a\t\nb\t\n")
}

func TestCheckRunsNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\n")
	s.script("map.sh", countStarts)
	s.write("job.yaml", "steps:\n- {name: first, input: in, map: ./map.sh}\n- {name: second, reduce: cat, output: out}\n")
	s.shell("gomr check job.yaml").wantPrinted(`(?s)first.*second.*out`)
	wantEqual(t, "starts", 0, s.takeStarts())
	s.wantTree("in", "job.yaml", "map.sh")
}

func TestScriptWithCRLFIsNamed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\n")
	s.write("map.sh", "#!/bin/sh\r\ncat\r\n")
	s.runEnds(1, "-i", "in", "-m", "cat | ./map.sh").wantWords(`map\.sh`, `CR`)
}

func TestBundle(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("kit/job.yaml", "params: {word: hello}\ninput: in\nmap: greet\noutput: out\n")
	s.script("kit/bin/greet", `. "${PYTHONPATH%%:*}/say.sh"; say "$word"`)
	must(t, os.Chmod(s.path("kit/bin/greet"), 0o755))
	s.write("kit/lib/say.sh", `say() { case $1 in fail) false;; hang) touch "$SIGNALS/stuck"; sleep 200;; *) sed "s/^/$1 /";; esac; }`+"\n")
	s.shell("gomr pack kit && rm -r kit")
	s.write("in", "world\n")

	s.run("kit.zip", "word=goodbye")
	s.wantOutput("goodbye world\n")
	s.wantTree("in", "kit.zip", "out", "out/_SUCCESS", "out/part-00000")
	s.wantNoScratch()

	s.runEnds(1, "kit.zip", "word=fail", "--overwrite")
	wantNothingUnpacked := func() {
		for _, name := range tree(t, s.scratch) {
			if strings.HasSuffix(name, "/greet") || strings.HasSuffix(name, "/say.sh") {
				t.Errorf("%s is left unpacked", name)
			}
		}
	}
	wantNothingUnpacked()

	cmd := s.command("gomr", "run", "kit.zip", "word=hang", "--overwrite")
	wait := s.start(cmd)
	s.awaitSignal("stuck")
	must(t, cmd.Process.Signal(os.Interrupt))
	wait().wantStatus(130)
	wantNothingUnpacked()
	s.wantOutput("goodbye world\n")

	s.write("kit.zip", cut(s.read("kit.zip")))
	s.runEnds(2, "kit.zip").wantWords(`kit\.zip`)
}
