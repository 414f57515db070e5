package chunk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Holder names the agent in whose store a chunk is: its host, and after a # what
// tells it from that host's other agents.
type Holder string

// Host returns what users know the holder as.
func (h Holder) Host() string {
	host, _, _ := strings.Cut(string(h), "#")
	return host
}

// Places lists the holders of some chunks.
type Places map[ID][]Holder

// Copy is a chunk in one holder's store.
type Copy struct {
	Chunk ID
	// Holder is empty for the store of whoever tells of the copy.
	Holder Holder
}

// UnreadError says that copies are missing, damaged or out of reach, and that
// there was no other to turn to.
type UnreadError struct {
	Copies []Copy
	Err    error
}

func (e *UnreadError) Error() string { return e.Err.Error() }

func (e *UnreadError) Unwrap() error { return e.Err }

// Unread returns the error for a chunk of the teller's own store.
func Unread(id ID, cause error) *UnreadError {
	return &UnreadError{Copies: []Copy{{Chunk: id}}, Err: cause}
}

// UnreadFrom returns the error for some of a holder's chunks, and names the holder in its message.
func UnreadFrom(holder Holder, cause error, ids ...ID) *UnreadError {
	if errors.Is(cause, io.EOF) { // or a reader would take it for the end of the data
		cause = errors.New(cause.Error())
	}
	e := &UnreadError{Err: fmt.Errorf("the data on %s cannot be read: %w", cmp.Or(holder.Host(), "this host"), cause)}
	for _, id := range ids {
		e.Copies = append(e.Copies, Copy{id, holder})
	}
	return e
}

// JoinUnread returns one error that has the copies of all and tells the first few causes, or nil for none.
func JoinUnread(all []*UnreadError) error {
	const mostTold = 5
	if len(all) == 0 {
		return nil
	}
	joined := &UnreadError{}
	var causes []any
	for _, e := range all {
		joined.Copies = append(joined.Copies, e.Copies...)
		if len(causes) < mostTold {
			causes = append(causes, e.Err)
		}
	}
	format := "%w" + strings.Repeat("; %w", len(causes)-1)
	if untold := len(all) - len(causes); untold > 0 {
		format += fmt.Sprintf("; and %d more", untold)
	}
	joined.Err = fmt.Errorf(format, causes...)
	return joined
}
