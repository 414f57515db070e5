package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"unicode"
)

// refusal is an error that matches [ErrRefused].
type refusal string

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

func (r refusal) Error() string { return string(r) }

func (refusal) Is(target error) bool { return target == ErrRefused }

// oneLineError is an error that may quote a host, made fit for a terminal.
type oneLineError struct{ error }

func (e oneLineError) Error() string { return oneLine(e.error.Error()) }

func (e oneLineError) Unwrap() error { return e.error }

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return '?'
		}
		return r
	}, strings.TrimSpace(text))
}

// withoutPath strips the operation and the path from the error of a file.
func withoutPath(err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		return onPath.Err
	}
	return err
}

// withoutAddresses strips the operation and the addresses from the error of a socket.
func withoutAddresses(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// bySSHProgram is the way out wherever OpenSSH can do what gomr's own client cannot.
const bySSHProgram = "log in through ssh itself, with --launcher 'ssh {host} sh'"
