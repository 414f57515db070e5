package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type noGroups struct{}

func (noGroups) Add(int) func() { return func() {} }

func shellSpec(t *testing.T, script string, input io.Reader) Spec {
	t.Helper()
	block := make([]byte, 100_000)
	return Spec{
		Command: Command{Argv: []string{"sh", "-c", script}, Dir: t.TempDir(), Path: os.Getenv("PATH"), Env: os.Environ()},
		Stdin: func() ([]byte, error) {
			n, err := input.Read(block)
			return block[:n], err
		},
		Groups: noGroups{},
	}
}

type outcome struct {
	stdout, stderr string
	consumed       int64
	err            error
}

func run(ctx context.Context, spec Spec) (o outcome) {
	spec.Stderr = func(data []byte) { o.stderr += string(data) }
	p, err := Start(ctx, spec)
	if err != nil {
		return outcome{err: err}
	}
	stdout, err := io.ReadAll(p)
	p.Close()
	o.stdout, o.consumed, o.err = string(stdout), p.Consumed(), err
	return o
}

func TestPrograms(t *testing.T) {
	large := strings.Repeat("0123456789abcde\n", 300_000)
	for name, c := range map[string]struct {
		script, input  string
		adjust         func(*Spec)
		stdout, stderr string
		err            string
	}{
		"copies more than the pipes hold": {script: "cat", input: large, stdout: large},
		"fills stderr before it reads":    {script: "yes e | head -n 100000 >&2; cat", input: "a", stdout: "a", stderr: strings.Repeat("e\n", 100_000)},
		"reads on after closing stdout":   {script: "exec >/dev/null; wc -c | tr -d ' ' >&2", input: large, stderr: "4800000\n"},
		"has a child that writes late":    {script: "(sleep 0.2; echo late) &", stdout: "late\n"},
		"has a child that holds stderr":   {script: "sleep 600 >/dev/null & echo done", stdout: "done\n"},
		"fails while a child has stdout":  {script: "sleep 600 & echo why >&2; exit 3", stderr: "why\n", err: "exited with status 3"},
		"dies before it reads":            {script: "exit 1", input: large, err: "exited with status 1"},
		"is killed":                       {script: "kill -TERM $$", err: "was killed by signal 15 (SIGTERM)"},
		"may fail":                        {script: "echo kept; exit 1", adjust: func(s *Spec) { s.IgnoreExit = true }, stdout: "kept\n"},
		"leaves just the limit":           {script: "true", input: large[:UnreadLimit]},
		"leaves a byte more":              {script: "true", input: large[:UnreadLimit+1], err: "ended with more than 1 MiB of its input unread"},
		"may leave any amount":            {script: "true", input: large, adjust: func(s *Spec) { s.UnreadOK = true }},
		"sleeps": {
			script: "sleep 600", adjust: func(s *Spec) { s.Timeout = 300 * time.Millisecond },
			err: "timed out: it read nothing, wrote nothing and used no CPU for 300ms",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := shellSpec(t, c.script, strings.NewReader(c.input))
			if c.adjust != nil {
				c.adjust(&spec)
			}
			got, message := run(t.Context(), spec), ""
			if got.err != nil {
				message = got.err.Error()
			}
			if got.stdout != c.stdout || got.stderr != c.stderr || message != c.err {
				t.Errorf("got stdout %.40q, stderr %.40q, error %q", got.stdout, got.stderr, message)
			}
		})
	}
}

func TestConsumedIsWhatTheProgramRead(t *testing.T) {
	got := run(t.Context(), shellSpec(t, "read line; exit 1", strings.NewReader("first\nsecond\n")))
	if got.consumed != int64(len("first\n")) {
		t.Errorf("consumed %d bytes", got.consumed)
	}
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

func TestDamagedInputFailsWhateverTheProgramDoes(t *testing.T) {
	damage := errors.New("cut archive")
	for _, script := range []string{"cat", "true"} {
		spec := shellSpec(t, script, io.MultiReader(strings.NewReader(strings.Repeat("x", 3*UnreadLimit)), failingReader{damage}))
		spec.UnreadOK, spec.IgnoreExit = true, true
		if got := run(t.Context(), spec); !errors.Is(got.err, damage) {
			t.Errorf("%s: got %v", script, got.err)
		}
	}
}

func TestCancelEndsAQuietProgram(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got := run(ctx, shellSpec(t, "sleep 600 | cat", strings.NewReader(""))); !errors.Is(got.err, context.DeadlineExceeded) {
		t.Errorf("got %v", got.err)
	}
}

func TestScriptsThatCannotStart(t *testing.T) {
	for script, want := range map[string]string{
		"#!/bin/sh\r\ncat\r\n":           "the #! line of m ends in CR LF",
		"#!/usr/bin/env sh\r\ncat\r\n":   "the #! line of m ends in CR LF",
		"#!/no/such/python\n":            "the interpreter /no/such/python, which the #! line of m names, was not found",
		"#!/usr/bin/env no-such-tool\n":  "the interpreter no-such-tool, which the #! line of m names, was not found in PATH=",
		"\xef\xbb\xbf#!/bin/sh\ncat\n":   "byte order mark",
		"#!/usr/bin/env -S sh -e\ncat\n": "",
		"#! /bin/sh -e\ncat\n":           "",
		"cat\n":                          "",
	} {
		command := Command{Argv: []string{"m"}, Dir: t.TempDir(), Env: os.Environ()}
		if err := os.WriteFile(filepath.Join(command.Dir, "m"), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := command.Check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", script, err, want)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("#!/usr/bin/env sh\r\n")
	command := Command{Argv: []string{"m"}, Dir: f.TempDir(), Env: []string{"PATH=/bin"}}
	f.Fuzz(func(t *testing.T, script string) {
		if err := os.WriteFile(filepath.Join(command.Dir, "m"), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := command.Check(); err != nil && !strings.Contains(script, "#") {
			t.Errorf("a script with no #! line is run by sh, but got %v", err)
		}
	})
}
