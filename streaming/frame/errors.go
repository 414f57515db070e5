package frame

import (
	"bytes"
	"fmt"

	"github.com/dustin/go-humanize"
)

// RecordLimitError reports a record that is larger than the job allows.
type RecordLimitError struct {
	// Limit is in bytes.
	Limit int
}

func (e *RecordLimitError) Error() string {
	return fmt.Sprintf("a record is larger than the limit of %s; raise it with -D gomr.record.limit=SIZE, or in a job file `record_limit: SIZE`",
		humanize.IBytes(uint64(e.Limit)))
}

// BadStreamError reports bytes that are not records of a binary protocol.
type BadStreamError struct {
	// Protocol is the name that users know the protocol by.
	Protocol string
	// Offset counts the stream's bytes before the fault, and Excerpt holds the
	// first few from there on. They are often a stray print.
	Offset  int64
	Excerpt []byte
	// Err is the fault. It wraps a [RecordLimitError] if a length is too large,
	// since a lie cannot be told from a record that really is that long.
	Err error
}

func (e *BadStreamError) Error() string {
	return fmt.Sprintf("bad %s at byte %d, which reads %q: %v", e.Protocol, e.Offset, e.Excerpt, e.Err)
}

func (e *BadStreamError) Unwrap() error { return e.Err }

// excerptSize is the most bytes that a [BadStreamError] shows.
const excerptSize = 60

// badStream returns the error for a fault at data[at]. Its Offset counts from
// the start of data until the decoder adds what came before.
func badStream(protocol string, data []byte, at int, err error) error {
	excerpt := bytes.Clone(data[at:min(len(data), at+excerptSize)])
	return &BadStreamError{Protocol: protocol, Offset: int64(at), Excerpt: excerpt, Err: err}
}

// badLength says why a declared length or count cannot be accepted.
func badLength(length int64, limit int) error {
	if length < 0 {
		return fmt.Errorf("it declares the negative length %d", length)
	}
	return fmt.Errorf("it declares the length %d: either it is stray output, or %w", length, &RecordLimitError{limit})
}

// cutRecord says that a stream ended inside a record.
func cutRecord(present, needed int) error {
	return fmt.Errorf("the stream ends after %d bytes of a record that needs at least %d", present, needed)
}
