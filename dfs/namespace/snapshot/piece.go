// Package snapshot keeps copies of a table's shared keys on stores, and reads
// them back. A copy is a chain of pieces: a base with every key, then a step
// for each later version. Package namespace specifies the pieces.
package snapshot

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"gomr/dfs/namespace/table"
)

const (
	magic  = "gomr-snapshot\n"
	format = 1
)

// piece names a base, or a step from the version before.
type piece struct {
	to   table.Version
	step bool
	// fromStamp is that of the version on which a step builds.
	fromStamp uint64
}

func stepTo(to, from table.Version) piece { return piece{to, true, from.Stamp} }

func (p piece) from() table.Version {
	return table.Version{Sequence: p.to.Sequence - 1, Stamp: p.fromStamp}
}

func (p piece) String() string {
	if p.step {
		return fmt.Sprintf("step-%016x-%016x-%016x", p.to.Sequence, p.to.Stamp, p.fromStamp)
	}
	return fmt.Sprintf("base-%016x-%016x", p.to.Sequence, p.to.Stamp)
}

func parseName(name string) (p piece, ok bool) {
	if _, err := fmt.Sscanf(name, "base-%x-%x", &p.to.Sequence, &p.to.Stamp); err != nil {
		_, err = fmt.Sscanf(name, "step-%x-%x-%x", &p.to.Sequence, &p.to.Stamp, &p.fromStamp)
		p.step = err == nil
	}
	return p, p.String() == name && (!p.step || p.to.Sequence > 0)
}

// write writes a piece around the changes that body writes.
func (p piece) write(w io.Writer, at time.Time, body func(io.Writer) error) error {
	if _, err := w.Write(append([]byte(magic), format)); err != nil {
		return err
	}
	packed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(packed)
	_, _ = buffered.Write(binary.BigEndian.AppendUint64([]byte(p.String()), uint64(at.UnixNano()))) // Flush tells
	if err := body(buffered); err != nil {
		return err
	}
	return errors.Join(buffered.Flush(), packed.Close())
}

// open returns a piece's time and its changes, which end in [io.EOF] only if all was intact.
func (p piece) open(r io.Reader) (at time.Time, changes io.Reader, err error) {
	header := make([]byte, len(magic)+1)
	if _, err := io.ReadFull(r, header); err != nil || string(header[:len(magic)]) != magic || header[len(magic)] == 0 {
		return at, nil, errors.New("it is not a snapshot")
	}
	if found := header[len(magic)]; found > format {
		return at, nil, fmt.Errorf("a snapshot has format %d, and this gomr knows %d: %w", found, format, table.ErrNewer)
	}
	if changes, err = gzip.NewReader(r); err != nil {
		return at, nil, err
	}
	name := p.String()
	header = make([]byte, len(name)+8)
	if _, err := io.ReadFull(changes, header); err != nil {
		return at, nil, err
	}
	if string(header[:len(name)]) != name {
		return at, nil, errors.New("it holds another piece")
	}
	return time.Unix(0, int64(binary.BigEndian.Uint64(header[len(name):]))), changes, nil
}

// newestChain returns a base and the steps from it to the newest version that
// usable pieces reach, or nil. It asks about each piece once at most.
func newestChain(pieces []piece, usable func(piece) bool) []piece {
	pieces = slices.SortedFunc(slices.Values(pieces), func(a, b piece) int {
		return cmp.Or(cmp.Compare(b.to.Sequence, a.to.Sequence), cmp.Compare(a.String(), b.String()))
	})
	untried := map[table.Version][]piece{} // each with its base first
	for _, p := range pieces {
		untried[p.to] = append(untried[p.to], p)
	}
	for _, tip := range pieces {
		var chain []piece
		for version := tip.to; ; {
			ways := untried[version]
			delete(untried, version)
			way := slices.IndexFunc(ways, usable)
			if way < 0 {
				break
			}
			if chain = append(chain, ways[way]); !ways[way].step {
				slices.Reverse(chain)
				return chain
			}
			version = ways[way].from()
		}
	}
	return nil
}
