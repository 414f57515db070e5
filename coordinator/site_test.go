package coordinator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gomr/agent"
	"gomr/conf"
	"gomr/coordinator/fleet"
	"gomr/dfs/local"
	"gomr/streaming"
)

// site is a user's folder, in which job files run on a real agent. It is their observer.
type site struct {
	*testing.T
	dir, home, scratch string
	stdin              string
	printed            bytes.Buffer
	stdout             io.Writer

	mutex    sync.Mutex
	lookups  []string
	warnings []string // a test takes out those that it expects
	stderr   string
	progress Progress
}

func newSite(t *testing.T, files map[string]string) *site {
	s := &site{T: t, dir: t.TempDir(), home: t.TempDir(), scratch: t.TempDir()}
	s.stdout = &s.printed
	t.Cleanup(func() { wantEqual(t, "warnings", s.warnings, nil) })
	for name, text := range files {
		s.write(name, text)
	}
	return s
}

func (s *site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	must(s.T, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o777)))
}

func (s *site) Planned(Plan)               {}
func (s *site) Progress(progress Progress) { s.progress = progress }
func (s *site) Retrying(*TaskError)        {}

func (s *site) Warning(text string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.warnings = append(s.warnings, text)
}

func (s *site) LookedUp(step string, phase streaming.Phase, reuse Reuse) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lookups = append(s.lookups, fmt.Sprint(step, " ", phase, " ", reuse))
}

func (s *site) Stderr(task string, lines []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stderr += fmt.Sprintf("[%s] %s", task, lines)
}

// with gives use a coordinator and the job that text describes.
func (s *site) with(text string, use func(*Coordinator, *conf.Job)) {
	s.Helper()
	s.write("job.yaml", strings.ReplaceAll(text, "\t", "  "))
	command, err := conf.ParseRun([]string{"job.yaml"}, s.dir, []string{"HOME=" + s.home, "GOMR_HOME=" + s.home, "PATH=" + os.Getenv("PATH")})
	must(s.T, err)
	near, far := net.Pipe()
	served := make(chan error)
	go func() {
		served <- agent.Serve(context.Background(), far, conf.Settings{Scratch: s.scratch, Slots: 2, Memory: 64 << 20}, false, nil)
	}()
	agents, err := fleet.Here(s.Context(), near)
	must(s.T, err)
	defer func() { agents.Close(); must(s.T, <-served) }()
	s.printed.Reset()
	s.lookups, s.stderr = nil, ""
	use(&Coordinator{Fleet: agents, Files: local.FileSystem{}, Home: s.home, Scratch: s.scratch, Stdin: strings.NewReader(s.stdin), Stdout: s.stdout}, command.Job)
}

func (s *site) run(text string, options Options) (report *Report, err error) {
	s.Helper()
	s.with(text, func(c *Coordinator, job *conf.Job) { report, err = c.Run(s.Context(), job, options, s) })
	return report, err
}

func (s *site) succeed(text string, options Options) *Report {
	s.Helper()
	report, err := s.run(text, options)
	must(s.T, err)
	s.wantNone(s.scratch + "/*")
	s.wantNone(s.dir + "/.gomr-*")
	return report
}

func (s *site) fail(text string, options Options) *Error {
	s.Helper()
	_, err := s.run(text, options)
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		s.Fatalf("got %v", err)
	}
	wantEqual(s.T, "stdout", s.printed.String(), "")
	s.wantNone(s.dir + "/.gomr-*")
	return failure
}

func (s *site) wantNone(pattern string) {
	s.Helper()
	if found, err := filepath.Glob(pattern); len(found) > 0 || err != nil {
		s.Errorf("found %v, %v", found, err)
	}
}

// wantFiles checks all the files beneath a folder.
func (s *site) wantFiles(dir string, want map[string]string) {
	s.Helper()
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.dir, dir)
	}
	got := map[string]string{}
	must(s.T, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		got[path[len(dir)+1:]] = string(text)
		return err
	}))
	wantEqual(s.T, dir, got, want)
}
