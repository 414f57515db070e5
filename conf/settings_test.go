package conf

import (
	"strings"
	"testing"
)

func local(home, scratch string, slots int, memory int64) Settings {
	return Settings{Home: home, Scratch: scratch, Slots: slots, Memory: memory, WorkDir: testWorkDir}
}

func TestSettingsFiles(t *testing.T) {
	const state, cache = "/home/ann/.local/state/gomr", "/home/ann/.cache/gomr/scratch"
	siteXML := configuration("<property><name>gomr.slots</name><value> 2 </value><final>true</final></property>",
		property("gomr.scratch", "/ssd/${env.SITE}"), property("fs.defaultFS", "hdfs://x"))
	for _, test := range []struct {
		site, own, ownName, environ, flags string
		want                               Settings
		warnings, faults                   []string
	}{
		{site: "# nothing yet", want: local(state, cache, 0, 0)},
		{site: "slots: 2\nmemory: 1G\nhome: /h", own: "\ufeffslots: 3\r\nscratch: ~/s\r\n", want: local("/h", "/home/ann/s", 3, 1<<30)},
		{site: "slots: 2\nmemory: 1G", own: "slots: 3\nmemory: 2G", environ: "GOMR_SLOTS=4 GOMR_MEMORY=3G", flags: "--slots 5", want: local(state, cache, 5, 3<<30)},
		{site: "scratch: s", want: local(state, "DIR/etc/s", 0, 0)},
		{site: siteXML, own: configuration(property("gomr.memory", "1G")), ownName: "settings.xml", flags: "--slots 2", want: local(state, "/ssd/north", 2, 1<<30)},
		{site: siteXML, flags: "--slots 8", want: local(state, "/ssd/north", 2, 0), warnings: []string{`--slots: "8" is ignored: DIR/etc/site:2 makes slots final at "2"`}},
		{site: "slots: 2\nfinal: [slots]", own: "slots: 3", environ: "GOMR_SLOTS=4", want: local(state, cache, 2, 0), warnings: []string{
			`DIR/gomr/settings.yaml:1: "3" is ignored: DIR/etc/site:1 makes slots final at "2"`,
			`GOMR_SLOTS: "4" is ignored: DIR/etc/site:1 makes slots final at "2"`,
		}},
		{site: "slot: 2\nfinal: memory\nhome: [a]", faults: []string{`site:1: unknown setting "slot"; did you mean slots?`, "site:2: final lists", "site:3: home needs one value"}},
		{own: "\nslots: 2.5", faults: []string{`settings.yaml:2: "2.5" is not a whole number`}},
		{own: "slots: 2\nfinal: slots", faults: []string{"only the site's file can make slots final"}},
		{environ: "GOMR_SITE=/no/such/site.yaml", faults: []string{"/no/such/site.yaml: cannot read the settings: no such file"}},
	} {
		if test.ownName == "" {
			test.ownName = "settings.yaml"
		}
		dir := folder(t, map[string]string{"etc/site": test.site, "gomr/" + test.ownName: test.own})
		environ := append(append([]string{"GOMR_SITE=etc/site", "XDG_CONFIG_HOME=" + dir}, testEnviron...), words(test.environ)...)
		got, err := ParseStreaming(words("IO "+test.flags), dir, environ)
		if wantFaults(t, test.site, err, test.faults...); err != nil {
			continue
		}
		got.Settings.Scratch = strings.ReplaceAll(got.Settings.Scratch, dir, "DIR")
		wantEqual(t, test.site, got.Settings, test.want)
		wantEqual(t, test.site, strings.ReplaceAll(strings.Join(got.Warnings, "\n"), dir, "DIR"), strings.Join(test.warnings, "\n"))
	}
}

func TestParseSettings(t *testing.T) {
	dir := folder(t, map[string]string{"site.yaml": "slots: 2\nfinal: slots"})
	environ := []string{"GOMR_HOME=/g", "USER=ann", "XDG_CONFIG_HOME=" + dir, "GOMR_SITE=site.yaml"}
	got, rest, err := ParseSettings(words("logs --scratch s 42 --memory=1G --json -- --slots"), dir, environ)
	must(t, err)
	wantEqual(t, "settings", got, local("/g", dir+"/s", 2, 1<<30))
	wantEqual(t, "rest", rest, words("logs 42 --json -- --slots"))
	for line, want := range map[string]string{"--scratch": "--scratch needs a value", "--slots 3": "makes slots final"} {
		_, _, err := ParseSettings(words(line), dir, environ)
		wantFaults(t, line, err, want)
	}
}
