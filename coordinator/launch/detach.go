package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Detach starts a copy of gomr, which it keeps in binDir, so that it outlives this process and its terminal.
// The program runs in dir, reads input and writes its stderr to log; it inherits no other descriptor. Its
// stdout comes from output. The caller must not be under a guard, which kills all that descends from it.
func Detach(binDir, dir string, args, environ []string, input io.Reader, log *os.File) (output io.ReadCloser, err error) {
	b, err := keepBinaries(binDir)
	if err != nil {
		return nil, err
	}
	if err := withholdDescriptors(); err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = writer.Close() }()
	cmd := &exec.Cmd{
		Path: b.own, Args: append([]string{b.own}, args...), Env: environ, Dir: dir,
		Stdin: input, Stdout: writer, Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		_ = reader.Close()
		return nil, fmt.Errorf("cannot run %s: %w; GOMR_HOME must be a folder where programs may run", b.own, withoutPath(err))
	}
	go func() { _ = cmd.Wait() }()
	return reader, nil
}

// withholdDescriptors keeps from children what this process was given, such as the pipe of `3>&1` or of make.
func withholdDescriptors() error {
	folder, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	names, err := folder.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
