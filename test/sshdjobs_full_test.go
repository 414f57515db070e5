//go:build full

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// needSharedFolder gives the conformance cases whose programs open the submitter's files themselves.
var needSharedFolder = map[string]string{
	"conf-mrjob-manifest": "its input is a list of the submitter's paths, which the mapper opens",
}

func TestSSHDConformance(t *testing.T) {
	t.Parallel()
	c := newSite(t)
	t.Cleanup(c.wantNothingLeft)
	for _, dir := range conformanceCases(t) {
		name := filepath.Base(dir)
		if needSharedFolder[name] != "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, test := newSandbox(t), loadCase(t, dir)
			c.use(s)
			c.admit(s)
			s.env = append(s.env, "LC_ALL=C.UTF-8")
			caseDir := s.dir
			if test.Marker != "" {
				caseDir = filepath.Join(c.signals, name)
				must(t, os.Mkdir(caseDir, 0o700))
			}
			if len(filesUnder(t, dir, func(content string) bool { return strings.Contains(content, "CASE_DIR") })) > 0 {
				test.Args = append(test.Args, "-cmdenv", "CASE_DIR="+caseDir)
			}
			test.run(t, s, caseDir)
		})
	}
}

func TestSSHDConformanceInASharedFolder(t *testing.T) {
	t.Parallel()
	for name := range needSharedFolder {
		c, test := newSite(t, "."), loadCase(t, filepath.Join("testdata/conformance", name))
		test.Args = append(test.Args, "-cmdenv", "CASE_DIR="+c.dir)
		test.run(t, c.sandbox, c.dir)
	}
}

func TestSSHDHostsWriteTheSameBytes(t *testing.T) {
	t.Parallel()
	c := newSite(t)
	runPortableJobs(t, c.cluster, c.admit)
}

// carried returns the bytes that have crossed the submitter's network.
func (c *site) carried() (bytes int) {
	c.t.Helper()
	_, err := fmt.Sscan(c.shell(`awk '$1 == "lan:" { print $2 + $10 }' /proc/net/dev`).stdout, &bytes)
	must(c.t, err)
	return bytes
}

func TestSSHDFolders(t *testing.T) {
	inTurn(t, map[string]func(*testing.T, *site){
		"the input is hidden": func(_ *testing.T, c *site) {
			c.write("in", "a\n")
			c.run("-i", "in", "-m", `test ! -e "$GOMR_INPUT_FILE" && cat`).wantStdout("a\n")
			c.runEnds(1, "-i", "in", "--records", "paths", "-m", "xargs cat").wantWords(`node\d.*\bin\b`, `(?i)see|shared`)
		},
		"another file has the input's name": func(_ *testing.T, c *site) {
			c.write("in", "right\n")
			c.write("model", "right\n")
			c.shell(`touch -d 2020-01-01 in model`)
			for _, h := range c.hosts {
				c.asRoot(h, fmt.Sprintf(`mkdir -p %s; cd %[1]s; echo wrong | tee in >model; touch -d 2020-01-01 in model`, c.dir))
			}
			c.run("-i", "in", "-m", "cat - model", "-o", "out")
			c.wantOutput("right\nright\n")
			c.runEnds(1, "-i", "in", "--records", "paths", "-m", "xargs cat")
			for _, h := range c.hosts {
				c.asRoot(h, fmt.Sprintf(`cd %s; test "$(ls -A | xargs)" = "in model"`, c.dir))
			}
		},
	})
}

func TestSSHDSharedFolder(t *testing.T) {
	t.Parallel()
	c := newSite(t, ".")
	c.write("small", "a\n")
	c.script("map.sh", meet(3)+"xargs cat")
	c.run("-i", "small", "-i", "small", "-i", "small", "--records", "paths", "--split", "file", "-m", "./map.sh", "--slots", "1").wantStdout("a\na\na\n")

	c.shell("head -c 15000000 /dev/urandom | base64 >in")
	before := c.carried()
	c.run("-i", "in", "-m", "cat", "-o", "out")
	c.wantOutput(c.read("in"))
	if bytes := c.carried() - before; bytes > 2_000_000 {
		t.Errorf("%d bytes crossed the submitter's network, though the hosts see its folder", bytes)
	}
	c.wantNothingLeft()
}

func TestSSHDGettingOntoTheMachines(t *testing.T) {
	// allTakePart runs a job that needs every host, and that must find no fault.
	allTakePart := func(c *site, options ...string) {
		c.t.Helper()
		startDrill(c.cluster, options...).runTo(atTheEnd).survives().wantNoWords(`relayed|lost|warning`)
	}
	inTurn(t, map[string]func(*testing.T, *site){
		// Each host also has its name on the 127.0.0.1 line of /etc/hosts.
		"all call themselves localhost": func(_ *testing.T, c *site) {
			for _, h := range c.hosts {
				c.asRoot(h, "hostname localhost")
			}
			allTakePart(c)
			c.wantNothingLeft()
		},
		"OpenSSH's client is the launcher": func(_ *testing.T, c *site) {
			allTakePart(c, "--launcher", "ssh -F "+c.sshConfig+" {host} sh", "--network", "10.77.0.0/24")
			c.wantNothingLeft()
		},
		"hosts behind a bastion": func(_ *testing.T, c *site) {
			c.configure("Host node2 node3\n\tProxyJump node1")
			for _, h := range c.hosts[1:] {
				c.asRoot(h, "ip route add blackhole 10.77.0.1")
			}
			allTakePart(c)
		},
		"start-up files print, and a login shell is tcsh": func(_ *testing.T, c *site) {
			c.asRoot(c.hosts[0], `echo 'echo hi; echo oh >&2; printf "no line end"' >home/.bashrc`)
			c.asRoot(c.hosts[1], `test -x /bin/tcsh; line=$(sed s/bash/tcsh/ /etc/passwd); echo "$line" >/etc/passwd; echo 'echo hi' >home/.tcshrc`)
			allTakePart(c)
		},
		"one home for all": func(_ *testing.T, c *site) {
			for _, h := range c.hosts {
				c.asRoot(h, `mkdir -p "$SIGNALS/home"; mount --bind "$SIGNALS/home" home`)
			}
			allTakePart(c, "--scratch", "~/scratch")
		},
		"noexec on some folders": func(_ *testing.T, c *site) {
			c.asRoot(c.hosts[0], "mount --options-mode ignore -o remount,noexec /tmp; mount -t tmpfs -o noexec tmpfs tmp")
			c.asRoot(c.hosts[1], "mount -t tmpfs -o noexec tmpfs home")
			allTakePart(c)
		},
		"noexec on all": func(_ *testing.T, c *site) {
			c.remount(c.hosts[1], "noexec")
			c.runWithout(`noexec`)
		},
		"noexec on the scratch folder": func(_ *testing.T, c *site) {
			c.asRoot(c.hosts[1], "mount -t tmpfs -o noexec tmpfs scratch")
			c.runWithout(`noexec`)
		},
		"a refused login": func(_ *testing.T, c *site) {
			c.configure("Host node2\n\tUser stranger")
			c.runWithout(`stranger`)
		},
		"a name that does not exist": func(_ *testing.T, c *site) {
			c.configure("Host node2\n\tHostName nowhere.invalid")
			c.runWithout(`nowhere\.invalid`)
		},
		"30 logins to one server": func(t *testing.T, c *site) {
			c.configure("Host alias*\n\tHostName 10.77.0.11\n\tPort 2222")
			c.writeLines(30)
			c.script("map.sh", `touch "$SIGNALS/met-$PPID"; until [ $(ls "$SIGNALS" | grep -c ^met-) -ge 30 ]; do sleep 0.5; done; cat`)
			r := c.run("-i", "in", "-m", "./map.sh", "--hosts", "alias[01-30]", "--slots", "1", "--memory", "16MiB")
			r.wantStdout(numbers(30))
			r.wantNoWords(`warning`)
			logins := slices.DeleteFunc(linesOf(readFile(t, c.hosts[0].path("sshd.log"))), func(line string) bool { return !strings.HasPrefix(line, "Accepted") })
			wantEqual(t, "logins", 30, len(logins))
			c.wantNoProcess(time.Now())
		},
	})
}
