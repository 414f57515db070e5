package namespace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"gomr/internal/rpc"
)

// The causes of errors that no errno stands for. Each is matched across the wire,
// as are ENOENT, EEXIST, ENOTDIR, EISDIR, ENAMETOOLONG, ENOSPC and EINVAL.
var (
	ErrFenced      = errors.New("its lease has ended, since the cluster did not hear from this process in time")
	ErrLocked      = errors.New("it is locked")
	ErrTooFewHosts = errors.New("too few hosts can take a copy")
	ErrOutOfDate   = errors.New("the coordinator's list of files is older than the hosts' stores; " +
		"nothing has been deleted; run `gomr cluster recover`")
	// ErrHostsAway is an [ErrTooFewHosts] that would pass if hosts that are down came back.
	ErrHostsAway error = &reason{ErrTooFewHosts, "too few hosts are up"}
	// ErrUnreachable is that of a call that had no answer, and so may have taken effect.
	ErrUnreachable = errors.New("the cluster's coordinator cannot be reached")
)

// kinds names causes for the wire, where errnos' numbers would differ between systems.
func kinds() map[string]error {
	return map[string]error{
		"ENOENT": syscall.ENOENT, "EEXIST": syscall.EEXIST, "ENOTDIR": syscall.ENOTDIR, "EISDIR": syscall.EISDIR,
		"ENAMETOOLONG": syscall.ENAMETOOLONG, "ENOSPC": syscall.ENOSPC, "EINVAL": syscall.EINVAL,
		"fenced": ErrFenced, "locked": ErrLocked, "hosts": ErrTooFewHosts, "away": ErrHostsAway, "outdated": ErrOutOfDate,
	}
}

// reason is a cause in words of its own.
type reason struct {
	kind error
	text string
}

func (r *reason) Error() string { return r.text }
func (r *reason) Unwrap() error { return r.kind }

func because(kind error, format string, args ...any) error {
	return &reason{kind, fmt.Sprintf(format, args...)}
}

// at names the path that is at fault. The client adds the operation.
func at(path string, cause error) error { return &fs.PathError{Path: path, Err: cause} }

// encodeError gives the kind as the code, and any path as the detail.
func encodeError(err error) *rpc.RemoteError {
	if remote, ok := err.(*rpc.RemoteError); ok { //nolint:errorlint // a wrapped one is another server's
		return remote
	}
	remote := &rpc.RemoteError{Message: err.Error()}
	if file, ok := errors.AsType[*fs.PathError](err); ok && file.Op == "" {
		remote.Message, remote.Detail = file.Err.Error(), []string{file.Path}
	}
	var narrowest error
	for code, kind := range kinds() {
		if errors.Is(err, kind) && !errors.Is(narrowest, kind) {
			narrowest = kind
			remote.Code = code
		}
	}
	return remote
}

// decodeError returns the error of a call as an [*fs.PathError], which names
// path unless the server has named another. With no path it is only the cause.
func decodeError(ctx context.Context, op, path string, err error) error {
	remote, answered := errors.AsType[*rpc.RemoteError](err)
	switch {
	case err == nil:
		return nil
	case answered:
		err = &reason{kinds()[remote.Code], remote.Message}
		if len(remote.Detail) > 0 {
			path = remote.Detail[0]
		}
	case ctx.Err() != nil:
		err = ctx.Err()
	}
	if path == "" {
		return err
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// codeClosing marks the refusal of a server that is closing. The call is repeated on the next.
const codeClosing = "closing"

func errClosing() error {
	return &rpc.RemoteError{Message: "the coordinator is stopping", Code: codeClosing}
}
