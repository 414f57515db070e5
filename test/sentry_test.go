package test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// toSentry takes the name of a folder on each line.
var toSentry io.WriteCloser

// startSentry starts the process that ends what is made to outlive its parent, such as a
// cluster's head, when the test binary ends in any way. It returns the function that dismisses it.
func startSentry() (dismiss func(), err error) {
	cmd := exec.Command("sentry")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that it outlasts Ctrl-C
	if toSentry, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() { _, _ = toSentry.Close(), cmd.Wait() }, entrust(suiteDir)
}

// entrust gives the sentry a folder that the tests have made.
func entrust(folder string) error {
	folder, err := filepath.EvalSymlinks(folder)
	if err == nil {
		_, err = fmt.Fprintln(toSentry, folder)
	}
	return err
}

// sentry reads folders until its stdin ends. Then it kills the programs that run from them, and removes them.
func sentry() {
	var folders []string
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		folders = append(folders, lines.Text())
	}
	// One that is dying may just have started another.
	for ids := runningFrom(folders...); len(ids) > 0; ids = runningFrom(folders...) {
		killAtOnce(ids...)
		time.Sleep(10 * time.Millisecond)
	}
	for _, folder := range folders {
		_ = os.RemoveAll(folder)
	}
}

// runningFrom returns the processes whose programs lie under one of the folders.
func runningFrom(folders ...string) (ids []int) {
	all, _ := process.Pids()
	for _, id := range all {
		program, _ := (&process.Process{Pid: id}).Exe() // a process that has ended runs nothing
		if slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(program, folder+"/") }) {
			ids = append(ids, int(id))
		}
	}
	return ids
}

// signalAll sends a signal to processes, of which some may have ended.
func signalAll(signal syscall.Signal, ids ...int) {
	for _, id := range ids {
		_ = syscall.Kill(id, signal)
	}
}

// killAtOnce kills processes so that none can act on another's death.
func killAtOnce(ids ...int) {
	signalAll(syscall.SIGSTOP, ids...)
	signalAll(syscall.SIGKILL, ids...)
}

// mayStartClusters has every cluster of the sandbox's taken down when the test ends, before any hosts that it has by now.
func (s *sandbox) mayStartClusters() {
	s.t.Helper()
	must(s.t, entrust(s.root))
	s.env = append(s.env, "XDG_DATA_HOME="+s.root+"/data", "XDG_CACHE_HOME="+s.root+"/cache", "XDG_CONFIG_HOME="+s.root+"/config")
	s.t.Cleanup(func() {
		defer func() { killAtOnce(runningFrom(s.root)...) }()
		states, err := filepath.Glob(s.root + "/home/clusters/*")
		must(s.t, err)
		for _, state := range states {
			if len(runningFrom(state)) > 0 {
				s.exec("gomr", "cluster", "down", "--force", "--cluster", filepath.Base(state)).wantStatus(0)
			}
		}
		eventually(s.t, "the clusters' processes have ended", func() bool { return len(runningFrom(s.root)) == 0 })
	})
}
