package launch

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

//go:embed bootstrap.sh
var script string

// foldedScript is the script as one line, without its comments.
func foldedScript() string {
	var folded strings.Builder
	for line := range strings.Lines(script) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		folded.WriteString(strings.TrimSpace(line))
		switch words[len(words)-1] {
		case "{", "(", "do", "then", "else", "in", ";;":
			folded.WriteString(" ")
		default:
			folded.WriteString("; ")
		}
	}
	return folded.String()
}

// The modes of the script's gomr_start.
const (
	look  = "look"  // start a cached binary, and change nothing
	store = "store" // ask for the binary, unless it is cached by now
)

// The script's messages. Each is a line of its own, after a prefix that only this launch knows.
const (
	saidHello    = "hello"    // it has begun
	saidLacks    = "lacks"    // the host has no such program
	saidSend     = "send"     // it reads the binary now; nothing else may be sent until it says more
	saidGarbled  = "garbled"  // the binary has arrived with another checksum
	saidSkipped  = "skipped"  // a cache will not do, and why
	saidMissing  = "missing"  // it has no binary; the rest is `uname -sm`
	saidStarting = "starting" // the next thing to print is the agent
)

// uploadsAtOnce bounds uploads, so that the first hosts start early and a shared home is sent few copies.
const uploadsAtOnce = 8

// conversation is one bootstrap.
type conversation struct {
	*launcher
	pipe     *pipe
	id       string
	deadline *deadline
	answered func()
	// said is the script's last message, and noise what else the host has printed.
	said  string
	noise lastWords
}

var errStalled = errors.New("stalled")

// bootstrap turns a pipe to sh into a pipe to an agent. A host like this one, with the binary
// in its cache, costs one round trip.
func (l *launcher) bootstrap(ctx context.Context, p *pipe, answered func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c := &conversation{launcher: l, pipe: p, id: rand.Text(), answered: answered}
	p.stderr.startAt(c.prefix() + saidStarting)
	c.deadline = l.user.after(l.patience, func() { cancel(errStalled) })
	defer c.deadline.stop()
	keepOpen := context.AfterFunc(ctx, func() { _ = p.Close() })
	err := c.run(ctx)
	if keepOpen() {
		return err
	}
	if errors.Is(context.Cause(ctx), errStalled) {
		return c.stalled()
	}
	return ctx.Err()
}

func (c *conversation) prefix() string { return "gomr-" + c.id + " " }

func (c *conversation) run(ctx context.Context) error {
	own, err := c.binaries.find(c.binaries.machine)
	if err != nil {
		return err
	}
	machine, err := c.call("gomr_id="+c.id+"; "+foldedScript(), look, c.binaries.machine, own)
	if err != nil || c.said == saidStarting {
		return c.awaitAgent(err)
	}
	needed, err := c.binaries.find(machine)
	if err != nil {
		return err
	}
	if machine != c.binaries.machine {
		if _, err := c.call("", look, "", needed); err != nil || c.said == saidStarting {
			return c.awaitAgent(err)
		}
	}
	return c.awaitAgent(c.store(ctx, needed))
}

func (c *conversation) store(ctx context.Context, needed *program) error {
	c.deadline.renew(math.MaxInt64) // the uploads ahead have deadlines
	release, err := c.uploads.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	c.deadline.renew(c.patience)
	_, err = c.call("", store, "", needed)
	return err
}

// call runs gomr_start until it is starting the agent, or has looked in vain on the machine that it returns.
func (c *conversation) call(definitions, mode, machine string, binary *program) (string, error) {
	command := shellescape.QuoteCommand(append([]string{
		"gomr_start", mode, machine, binary.platform + "-" + binary.sha256[:24],
		strconv.FormatInt(binary.size, 10), strconv.FormatUint(uint64(binary.cksum), 10), binary.sha256,
	}, c.sharedFolders...))
	// If this fails, the read will too, after what the host had to say.
	_, _ = io.WriteString(c.pipe.stdin, "{ "+definitions+command+"; }\n")
	var skipped []string
	for {
		detail, err := c.listen()
		if err != nil {
			return "", err
		}
		switch c.said {
		case saidHello:
			c.answered()
		case saidLacks:
			return "", refuse("it has no %s in its PATH, which gomr needs to install itself", detail)
		case saidSend:
			if err := c.upload(binary); err != nil {
				return "", err
			}
		case saidGarbled:
			return "", errors.New("gomr's binary arrived damaged; the way to the host must pass all bytes unchanged")
		case saidSkipped:
			skipped = append(skipped, detail)
		case saidMissing:
			if mode == store {
				return "", refuse("no folder there can hold gomr's binary: %s; mend one, or set XDG_CACHE_HOME or TMPDIR there", strings.Join(skipped, "; "))
			}
			return detail, nil
		case saidStarting:
			return "", nil
		}
	}
}

// listen reads up to the script's next message, and returns what follows its first word.
func (c *conversation) listen() (string, error) {
	for {
		line, err := c.readLine()
		if err != nil {
			return "", err
		}
		message, ours := strings.CutPrefix(line, c.prefix())
		switch {
		case ours && !strings.HasSuffix(line, "\r"):
			var detail string
			c.said, detail, _ = strings.Cut(message, " ")
			c.deadline.renew(c.patience)
			return detail, nil
		case strings.Contains(line, c.id):
			return "", refuse("what gomr sends comes back: the launcher must not ask for a terminal (-t), and no start-up file may read stdin")
		}
		fmt.Fprintln(&c.noise, line)
	}
}

// readLine returns a line without its newline. A very long one comes in pieces.
func (c *conversation) readLine() (string, error) {
	line, err := c.pipe.stdout.ReadSlice('\n')
	if len(line) > 0 && (err == nil || errors.Is(err, bufio.ErrBufferFull) || errors.Is(err, io.EOF)) {
		return strings.TrimSuffix(string(line), "\n"), nil
	}
	err = c.pipe.why()
	ended, ok := errors.AsType[*endedError](err)
	if !ok {
		return "", err
	}
	ended.words = cmp.Or(ended.words, c.noise.String())
	if c.said == "" && ended.clean() {
		return "", refuse("%v; %s", ended, c.silence())
	}
	return "", ended
}

func (c *conversation) upload(binary *program) error {
	began := time.Now()
	buffer := make([]byte, 64<<10)
	for sent := int64(0); sent < binary.size; {
		piece := buffer[:min(int64(len(buffer)), binary.size-sent)]
		if _, err := binary.file.ReadAt(piece, sent); err != nil {
			return fmt.Errorf("cannot read the binary to send: %w", err)
		}
		if _, err := c.pipe.Write(piece); err != nil {
			return fmt.Errorf("while gomr's binary was being sent, %w", err)
		}
		sent += int64(len(piece))
		c.deadline.renew(c.patience)
	}
	// Over a slow line, much is still on its way.
	c.deadline.renew(c.patience + time.Since(began))
	return nil
}

// awaitAgent reads up to the agent's marker, unless there has been an error.
func (c *conversation) awaitAgent(err error) error {
	if err != nil {
		return err
	}
	c.pipe.subject = "the agent"
	c.noise = lastWords{}
	for {
		line, err := c.readLine()
		if err != nil || strings.HasSuffix(line, AgentMarker) {
			return err
		}
		fmt.Fprintln(&c.noise, line)
	}
}

func (c *conversation) stalled() error {
	var after string
	if words := cmp.Or(c.pipe.stderr.String(), c.noise.String()); words != "" {
		after = fmt.Sprintf(" (it printed %q)", words)
	}
	switch c.said {
	case "":
		return refuse("sh gave no answer in %v%s; %s", c.patience, after, c.silence())
	case saidSend:
		return fmt.Errorf("the upload of gomr's binary stood still for %v%s; check the network and the host's disk", c.patience, after)
	case saidStarting:
		return fmt.Errorf("the agent did not start in %v%s; the host may be overloaded", c.patience, after)
	}
	return fmt.Errorf("the search for gomr's binary stood still for %v%s; the home folder's file system may hang", c.patience, after)
}
