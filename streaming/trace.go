package streaming

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	"gomr/conf"
	"gomr/streaming/frame"
)

const (
	// TracedHead is the most records in a [Trace]'s Head.
	TracedHead = 5
	shownBytes = 300
)

// tracer is a sink that notes what passes through it.
type tracer struct {
	to      sink
	trace   *Trace
	encoder frame.Encoder
}

// traced returns a sink for a stage's records, which is to itself unless the step is traced.
func (t *task) traced(role Role, to sink) sink {
	if !t.step.Trace {
		return to
	}
	encoder := frame.NewTextFileEncoder("\t")
	if t.step.Dialect == conf.Native {
		encoder = frame.NewEncoder(conf.Framing{Protocol: conf.ValueLines, Separator: "\t"})
	}
	return &tracer{to, &t.result.Traces[role], encoder}
}

func (t *tracer) WriteBatch(batch *frame.Batch) error {
	lines, err := t.encoder.Encode(batch)
	if err != nil {
		return err
	}
	for i := range lines.Ends {
		sum := sha256.Sum256(lines.Frame(i))
		t.trace.Digest += binary.LittleEndian.Uint64(sum[:])
		if t.trace.Records++; len(t.trace.Head) < TracedHead {
			t.trace.Head = append(t.trace.Head, shorten(lines.Frame(i)))
		}
	}
	return t.to.WriteBatch(batch)
}

func shorten(line []byte) string {
	if line = bytes.TrimSuffix(line, []byte("\n")); len(line) > shownBytes {
		return string(line[:shownBytes]) + "..."
	}
	return string(line)
}
