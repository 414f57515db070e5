package cluster

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

// maxLog is the size at which the log starts afresh.
const maxLog = 4 << 20

// journal is the head's log. A line that cannot be written is dropped, as the head must go on.
type journal struct {
	mu   sync.Mutex
	file *os.File
	echo io.Writer // unless nil, gets each line too
}

func (f folder) openLog() (*os.File, error) {
	return os.OpenFile(f.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (f folder) logSize() int64 {
	info, err := os.Stat(f.path(logFile))
	if err != nil {
		return 0
	}
	return info.Size()
}

// lastWords follows the news that a head has died: it has the start of any crash report
// that the log has gained since it had a size, or else the last line, and the log's path.
func (f folder) lastWords(since int64) (text string) {
	log, _ := os.ReadFile(f.path(logFile)) // its path is given in any case
	for line := range strings.Lines(string(log[min(since, int64(len(log))):])) {
		text = "\nit said: " + printable(strings.TrimSpace(line))
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			break
		}
	}
	return text + "\nits log is " + f.path(logFile)
}

func (j *journal) printf(format string, args ...any) {
	line := time.Now().Format(time.DateTime) + " " + printable(fmt.Sprintf(format, args...)) + "\n"
	j.mu.Lock()
	defer j.mu.Unlock()
	// The file is copied and emptied rather than renamed, since it is also a detached head's stderr.
	if info, err := j.file.Stat(); err == nil && info.Size()+int64(len(line)) > maxLog {
		old, _ := readAtMost(j.file.Name(), maxLog)
		_, _ = os.WriteFile(j.file.Name()+".1", old, 0o600), j.file.Truncate(0)
	}
	_, _ = j.file.WriteString(line)
	if j.echo != nil {
		_, _ = io.WriteString(j.echo, line)
	}
}

// printable keeps text that users and hosts have written to one harmless line.
func printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return text
	}
	return strconv.Quote(text)
}
