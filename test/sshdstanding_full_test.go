//go:build full

package test

import (
	"strings"
	"testing"
)

// startLabAt brings a cluster up on a site's OpenSSH servers.
func startLabAt(c *site, own settings) *lab {
	c.t.Helper()
	l := newLab(c.cluster, settings{"launcher": "ssh", "network": "10.77.0.0/24"})
	l.set(own)
	l.up().wantWords(`with 3 hosts`)
	return l
}

func TestSSHDStandingCluster(t *testing.T) {
	sideBySide(t, map[string]func(*testing.T, *site){
		"a link goes down": func(t *testing.T, c *site) {
			l := startLabAt(c, settings{"replication": 2})
			files := someFiles(1)
			l.put("gomr:///files", files)
			lines := l.putLines(6)

			// All of this starts before the head has noticed.
			c.asRoot(c.hosts[1], "ip link set eth0 down")
			job := l.submit(false, "-i", "gomr:///in", "-r", "cat")
			l.wantFiles("gomr:///files", files)
			l.put("gomr:///meanwhile", files)
			r := job()
			r.wantStatus(0)
			r.wantStdout(lines)

			eventually(t, "node2 is down", func() bool { return l.agents()["node2"] == 0 })
			l.awaitHealth()
			l.ends(1, "fs", "put", "--replication", "3", "lab.yaml", "gomr:///three").wantWords(`3 copies`, `2 hosts`)
			l.ends(1, "fs", "stat", "gomr:///three")

			c.asRoot(c.hosts[1], "ip link set eth0 up")
			eventually(t, "node2 is back", func() bool { l.up(); return len(l.agents()) == 3 })
			l.do("fs", "setrep", "--wait", "3", "gomr:///meanwhile")
			l.wantFiles("gomr:///meanwhile", files)
		},
		"disks fill": func(t *testing.T, c *site) {
			for i, size := range []string{"2m", "16m", "16m"} {
				c.asRoot(c.hosts[i], "mkdir home/data; mount -t tmpfs -o mode=700,size="+size+" tmpfs home/data")
			}
			l := startLabAt(c, settings{"replication": 2})
			files := map[string]string{"file": noise(1, 6<<20)}
			l.put("gomr:///fits", files)

			before := l.listing()
			l.write("large", noise(2, 20<<20))
			for _, line := range []string{"fs put large gomr:///large", "fs put --force large gomr:///fits/file"} {
				l.ends(1, strings.Fields(line)...).wantWords(`gomr:///(large|fits/file)`, `room|full`)
				l.do("fs", "rm", "-rf", "--skip-trash", "gomr:///.kept")
				wantEqual(t, "the names after gomr "+line, strings.Count(before, "\n"), strings.Count(l.listing(), "\n"))
				l.wantFiles("gomr:///fits", files)
			}

			// Another program takes what is left. Removal must still work, and make room.
			for _, h := range c.hosts {
				c.asRoot(h, "cat /dev/zero >home/data/filling 2>/dev/null || true")
			}
			l.wantFiles("gomr:///fits", files)
			l.do("fs", "rm", "-r", "--skip-trash", "gomr:///fits")
			l.write("small", noise(3, 1<<20))
			eventually(t, "there is room again", func() bool { return l.exec("gomr", "fs", "put", "small", "gomr:///small").status == 0 })
			l.awaitHealth()
		},
	})
}
