package export

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"gomr/dfs/chunk"
	"gomr/internal/rpc"
)

// ErrUnreachable is matched by the error of a call that did not get through, or was cut.
var ErrUnreachable = errors.New("its host cannot be reached")

// Error is a failure on the server or on the way to it, and so not of the
// client's own disks. It wraps what the server's error did: a [*fs.PathError]
// with its errno, the errors of package fs, and those of package chunk.
type Error struct {
	message string
	causes  []error
}

func (e *Error) Error() string { return e.message }

func (e *Error) Unwrap() []error { return e.causes }

// fileCode marks a remote error whose detail is an operation, a path, an errno's
// name, and the texts of the kinds that it matches. Errnos' numbers differ between systems.
const fileCode = "file"

func kinds() []error {
	return []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, errors.ErrUnsupported, chunk.ErrCorrupt}
}

func encodeError(err error) error {
	if err == nil {
		return nil
	}
	detail := []string{"", "", ""}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		detail[0], detail[1] = file.Op, file.Path
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		detail[2] = unix.ErrnoName(errno)
	}
	for _, kind := range kinds() {
		if errors.Is(err, kind) {
			detail = append(detail, kind.Error())
		}
	}
	return &rpc.RemoteError{Message: err.Error(), Code: fileCode, Detail: detail}
}

// decodeError explains the error of a call about path. It never matches [io.EOF], though a link's own may.
func decodeError(ctx context.Context, op, path string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return &fs.PathError{Op: op, Path: path, Err: ctx.Err()}
	}
	file := &fs.PathError{Op: op, Path: path, Err: ErrUnreachable}
	e := &Error{message: file.Error() + ": " + err.Error(), causes: []error{file}}
	if remote, ok := errors.AsType[*rpc.RemoteError](err); ok && remote.Code == fileCode && len(remote.Detail) >= 3 {
		e.message, file.Err = remote.Message, errnoNamed(remote.Detail[2], remote.Message)
		if remote.Detail[1] != "" {
			file.Op, file.Path = remote.Detail[0], remote.Detail[1]
		}
		for _, kind := range kinds() {
			if slices.Contains(remote.Detail[3:], kind.Error()) {
				e.causes = append(e.causes, kind)
			}
		}
	}
	if id, ok := chunk.IDOf(path); ok {
		return chunk.Unread(id, e)
	}
	return e
}

// errnoNamed returns this system's errno of that name, or else an error with that text.
func errnoNamed(name, text string) error {
	for errno := syscall.Errno(1); name != "" && errno < 256; errno++ {
		if unix.ErrnoName(errno) == name {
			return errno
		}
	}
	return errors.New(text)
}

// about makes an error of package os name the path that the client knows.
func about(path string, err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: file.Op, Path: path, Err: file.Err}
	}
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		return &fs.PathError{Op: link.Op, Path: path, Err: link.Err}
	}
	return err
}
