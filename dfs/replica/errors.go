package replica

import (
	"cmp"
	"errors"
	"fmt"

	"gomr/internal/rpc"
)

// The kinds of a store's errors, which its clients' errors match too. None
// matches an errno or an error of package fs, as the disk need not be the caller's.
var (
	ErrMissing = errors.New("it is not in the store")
	ErrRotten  = errors.New("it is damaged")
	ErrFull    = errors.New("no room is left")
)

// ForeignError refuses a store that is another cluster's, or has seen a later epoch of this one.
type ForeignError struct {
	// Dir is one of the store's folders.
	Dir string
	// Identity and Name are those of the store's cluster.
	Identity
	Name string
	// Asked is who asked for it.
	Asked Identity
}

func (e *ForeignError) Error() string {
	if e.Cluster == e.Asked.Cluster {
		return fmt.Sprintf("the cluster was recovered on another head, which has taken over the data in %s (its epoch is %d, and this head's %d); use that head, or run `gomr cluster recover` here",
			e.Dir, e.Epoch, e.Asked.Epoch)
	}
	return fmt.Sprintf("%s holds the data of another cluster, %q (id %s); give this host another `data` folder, or run `gomr cluster recover` if that cluster's head is lost",
		e.Dir, cmp.Or(e.Name, "unnamed"), e.Cluster)
}

// storeError is a failure of a store. Of its causes it keeps only the kind, if it has one.
type storeError struct {
	message string
	kind    error
}

func (e *storeError) Error() string { return e.message }

func (e *storeError) Unwrap() error { return e.kind }

func kinds() map[string]error {
	return map[string]error{"missing": ErrMissing, "rotten": ErrRotten, "full": ErrFull}
}

// encodeError lets an error's kind cross the network.
func encodeError(err error) error {
	if err == nil {
		return nil
	}
	sent := &rpc.RemoteError{Message: err.Error()}
	for code, kind := range kinds() {
		if errors.Is(err, kind) {
			sent.Code = code
		}
	}
	return sent
}

// decodeError undoes encodeError. The result is still an [*rpc.RemoteError].
func decodeError(err error) error {
	remote, ok := errors.AsType[*rpc.RemoteError](err)
	if !ok {
		return err
	}
	if kind := kinds()[remote.Code]; kind != nil {
		return remoteError{remote, kind}
	}
	return remote
}

type remoteError struct {
	*rpc.RemoteError
	kind error
}

func (e remoteError) Unwrap() []error { return []error{e.RemoteError, e.kind} }
