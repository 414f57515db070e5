// Package output writes a task's records to its part file.
package output

import (
	"context"
	"fmt"
	"io"
	"path"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
	"gomr/streaming/seqfile"
)

// Part is a part file being written. It ends in Commit or Discard.
type Part struct {
	out    conf.Output
	name   string
	create func() (dfs.Writer, error)

	// All below are nil until the file is made. Text goes to text, which is
	// the compressor if there is one, and otherwise the file.
	file       *bufferedFile
	text       io.Writer
	compressor *codec.Writer
	encoder    frame.Encoder
	sequence   *seqfile.Writer
}

// Create starts the part with the given number in dir.
func Create(ctx context.Context, files dfs.FileSystem, dir string, out conf.Output, number int) (*Part, error) {
	name := fmt.Sprintf("part-%05d", number)
	if out.Format == conf.TextOutput {
		name += codec.Suffix(out.Codec)
	}
	p := &Part{out: out, name: name, create: func() (dfs.Writer, error) {
		return files.Create(ctx, path.Join(dir, name))
	}}
	if out.Lazy || out.Format == conf.NoOutput {
		return p, nil
	}
	if err := p.open(); err != nil {
		return nil, err
	}
	return p, nil
}

// open makes the file, unless it is there.
func (p *Part) open() error {
	if p.file != nil {
		return nil
	}
	created, err := p.create()
	if err != nil {
		return err
	}
	p.file = newBufferedFile(created)
	switch {
	case p.out.Format == conf.SequenceOutput:
		p.sequence, err = seqfile.NewWriter(p.file, seqfile.Layout{
			KeyType: p.out.KeyType, ValueType: p.out.ValueType, Codec: p.out.Codec, Blocks: p.out.CompressBlocks,
		})
	case p.out.Codec != conf.Uncompressed:
		p.compressor, err = codec.NewWriter(p.out.Codec, p.file)
		p.text = p.compressor
	default:
		p.text = p.file
	}
	if err != nil {
		p.Discard()
	}
	return err
}

// WriteBatch adds records.
func (p *Part) WriteBatch(b *frame.Batch) error {
	if len(b.Pairs) == 0 || p.out.Format == conf.NoOutput {
		return nil
	}
	if err := p.open(); err != nil {
		return err
	}
	if p.sequence != nil {
		return p.sequence.Write(b)
	}
	if p.encoder == nil {
		p.encoder = frame.NewTextFileEncoder(p.out.Separator)
	}
	frames, err := p.encoder.Encode(b)
	if err != nil {
		return err
	}
	return p.WriteText(frames.Data)
}

// WriteText adds bytes that are already framed to a TextOutput.
func (p *Part) WriteText(lines []byte) error {
	if len(lines) == 0 || p.out.Format == conf.NoOutput {
		return nil
	}
	if err := p.open(); err != nil {
		return err
	}
	_, err := p.text.Write(lines)
	return err
}

// Commit completes the file and makes it durable. It returns the file's name
// within its folder and its stored size, or "" if no file was made. If it
// fails, the file is removed.
func (p *Part) Commit() (name string, size int64, err error) {
	if p.file == nil {
		return "", 0, nil
	}
	defer p.Discard()
	switch {
	case p.sequence != nil:
		err = p.sequence.Finish()
	case p.compressor != nil:
		err = p.compressor.Finish()
	}
	if err == nil {
		err = p.file.commit()
	}
	if err != nil {
		return "", 0, err
	}
	return p.name, p.file.size, nil
}

// Discard removes the file. After a Commit it does nothing.
func (p *Part) Discard() {
	if p.sequence != nil {
		p.sequence.Release()
	}
	if p.compressor != nil {
		p.compressor.Release()
	}
	if p.file != nil {
		p.file.discard()
	}
	p.file, p.text, p.compressor, p.sequence = nil, nil, nil, nil
}
