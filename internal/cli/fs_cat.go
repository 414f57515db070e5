package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"gomr/conf"
	"gomr/conf/urlpath"
	"gomr/internal/cli/fscopy"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
	"gomr/streaming/input"
)

// largestRecord is the most that any job's record_limit lets it store.
const largestRecord = 1 << 30

func (c *fsCommand) cat(ctx context.Context) error {
	c.flags.BoolVar(&c.json, "json", false, "")
	words, err := c.parse(1, anyNumber)
	if err != nil {
		return err
	}
	sources, err := c.operands(words, true)
	if err != nil {
		return err
	}
	if err := c.connect(ctx, sources...); err != nil {
		return err
	}
	return c.printFiles(ctx, sources)
}

func (c *fsCommand) printFiles(ctx context.Context, sources []operand) error {
	return c.each(ctx, sources, func(m input.Match) error {
		switch {
		case m.Mode.IsDir():
			return c.notAFile(m.Path)
		case m.Mode&fs.ModeSymlink != 0:
			return refuse(m.Path, "it is a link that leads nowhere, or round in a circle")
		case !m.Mode.IsRegular():
			return refuse(m.Path, "it is a pipe, socket or device; send what it gives to stdin, and name -")
		case c.json:
			return c.printRecords(ctx, m.Path)
		default:
			return c.send(ctx, flushing{c}, m.Path)
		}
	})
}

func (c *fsCommand) notAFile(folder string) error {
	return refuse(folder, "it is a folder; name its files, as in %s", shellescape.Quote(urlpath.Join(c.shorten(folder), "*")))
}

func (c *fsCommand) send(ctx context.Context, w io.Writer, path string) error {
	if path == fscopy.Stream {
		return fscopy.Drain(ctx, w, os.Stdin)
	}
	// The main goroutine is locked to its thread, so each of its waits would cost two switches of thread.
	sent := make(chan error, 1)
	go func() { sent <- fscopy.Send(ctx, c.files, w, path) }()
	return <-sent
}

// flushing is stdout with no delay.
type flushing struct{ *fsCommand }

func (f flushing) Write(data []byte) (int, error) {
	if n, err := f.out.Write(data); err != nil {
		return n, err
	}
	return len(data), f.out.Flush()
}

// printRecords prints a file of msgpack records as lines of JSON.
func (c *fsCommand) printRecords(ctx context.Context, path string) error {
	stored, sink := io.Pipe()
	sent := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer close(sent)
		sink.CloseWithError(c.send(ctx, sink, path))
	}()
	defer func() {
		cancel()
		_ = stored.Close()
		<-sent
	}()

	var source io.Reader = stored
	if compression := codec.ForPath(path); compression != conf.Uncompressed {
		reader := codec.NewReader(compression, stored)
		defer reader.Release()
		source = reader
	}
	err := printJSONLines(flushing{c}, source)
	if bad, ok := errors.AsType[*frame.BadStreamError](err); ok {
		cause, _, _ := strings.Cut(bad.Err.Error(), "; ") // the advice is for a program's author
		return refuse(path, "there is no msgpack record at byte %d: %s; without --json, cat prints the bytes", bad.Offset, cause)
	} else if _, ok := errors.AsType[*codec.DamageError](err); ok {
		return refuse(path, "%w", err)
	}
	return err
}

func printJSONLines(w io.Writer, records io.Reader) error {
	decoder := frame.NewDecoder(records, conf.Framing{Protocol: conf.Msgpack}, largestRecord)
	defer decoder.Close()
	var line, lines []byte
	for {
		batch, err := decoder.Next()
		if err == io.EOF { //nolint:errorlint // only the bare one is the end
			return nil
		} else if err != nil {
			return err
		}
		lines = lines[:0]
		for i := range batch.Pairs {
			if line, err = frame.AppendJSON(append(line[:0], '['), batch.Key(i)); err != nil {
				return err
			}
			if line, err = frame.AppendJSON(append(line, ','), batch.Value(i)); err != nil {
				return err
			}
			lines = append(append(lines, escapeJSON(string(line))...), "]\n"...)
		}
		if _, err := w.Write(lines); err != nil {
			return err
		}
	}
}
