package record

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// countSize is the length of the count's file, which is overwritten in place.
const countSize = 20

// ShowNumber returns a job's number as users see it: "0042".
func ShowNumber(number int64) string { return fmt.Sprintf("%04d", number) }

// nextNumber counts a new job, and returns its number.
func nextNumber(home string) (number int64, err error) {
	count, err := os.OpenFile(filepath.Join(home, countFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, count.Close()) }()
	if err := unix.Flock(int(count.Fd()), unix.LOCK_EX); err != nil {
		return 0, &os.PathError{Op: "lock", Path: count.Name(), Err: err}
	}
	text, err := io.ReadAll(io.LimitReader(count, countSize))
	if err != nil {
		return 0, err
	}
	if number, _ = parseNumber(strings.TrimSpace(string(text))); number == 0 {
		number = highestNumber(home) // the count is new, or a crash has lost it
	}
	number++
	_, err = count.WriteAt(fmt.Appendf(nil, "%*d\n", countSize-1, number), 0)
	return number, err
}

// parseNumber takes nothing but digits.
func parseNumber(text string) (int64, bool) {
	number, err := strconv.ParseUint(text, 10, 56)
	if err != nil {
		return 0, false
	}
	return int64(number), true
}

func highestNumber(home string) (highest int64) {
	ids, _ := listIDs(filepath.Join(home, jobsDir))
	for _, id := range ids {
		if r := (&Record{home: home, id: id}); r.load() == nil {
			highest = max(highest, r.contents.Number)
		}
	}
	return highest
}
