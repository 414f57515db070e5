package kept

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/vmihailenco/msgpack/v5"

	"gomr/dfs/chunk"
	"gomr/streaming"
	"gomr/streaming/footprint"
)

const (
	magic      = "gomrkept\x02"
	headerSize = 8
)

// entry is a message of the ledger.
type entry struct {
	// Recipe comes with the first task that has it.
	Recipe *recipe `msgpack:",omitempty"`
	// Task replaces any earlier one of the same key.
	Task   *finishedTask `msgpack:",omitempty"`
	Copied *copied       `msgpack:",omitempty"`
}

type finishedTask struct {
	Key   taskKey
	Stamp string
	// Host is where it ran, or "" for this machine.
	Host string
	// Recipe and Parts are the task's fingerprint.
	Recipe footprint.Digest
	Parts  []footprint.Part
	// Spoiled, unless empty, says why the task is never to be reused.
	Spoiled string
	// Result is in msgpack, so that each who asks gets a copy of their own.
	Result msgpack.RawMessage
	Chunks []chunk.ID
	// Files are the result's Parts and then its Files, less the chunks.
	Files []keptFile
}

// copied replaces the Files of an earlier entry's task.
type copied struct {
	Key   taskKey
	Stamp string
	Files []keptFile
}

// stageKey names what a step's tasks run: the maps or the expansions of one source, or the reducers.
type stageKey struct {
	Step   string
	Phase  streaming.Phase
	Source int
}

// taskKey names a task in every run of its job.
type taskKey struct {
	Stage stageKey
	Index int
}

// ledger is a file of entries that only grows. It is not safe for concurrent use.
type ledger struct {
	file *os.File
	size int64 // of the whole frames
}

// openLedger passes on the entries before the first damaged one, and cuts off
// the rest. A ledger of another version is as good as none.
func openLedger(path string, learn func(entry)) (*ledger, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l := &ledger{file: file}
	data, err := io.ReadAll(file)
	if l.size = int64(readFrames(data, learn)); err == nil && l.size < int64(len(data)) {
		err = file.Truncate(l.size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

// add appends an entry. After an error, the next goes over what was written of it.
func (l *ledger) add(e entry) error {
	var data []byte
	if l.size == 0 {
		data = []byte(magic)
	}
	data, err := appendFrame(data, e)
	if err == nil {
		_, err = l.file.WriteAt(data, l.size)
	}
	if err == nil {
		l.size += int64(len(data))
	}
	return err
}

func (l *ledger) close() error { return l.file.Close() }

func appendFrame(data []byte, message any) ([]byte, error) {
	body, err := msgpack.Marshal(message)
	if err != nil {
		return nil, err
	}
	data = binary.LittleEndian.AppendUint32(data, uint32(len(body)))
	data = binary.LittleEndian.AppendUint32(data, frameSum(data[len(data)-4:], body))
	return append(data, body...), nil
}

// frameSum covers the length too, so that the zeros which a crash may leave are no frame.
func frameSum(length, body []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(length, table), table, body)
}

// readFrames passes on the messages of a file's intact start, and returns its length.
func readFrames[Message any](data []byte, each func(Message)) (intact int) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return 0
	}
	for len(rest) >= headerSize {
		length := uint64(binary.LittleEndian.Uint32(rest))
		if length > uint64(len(rest)-headerSize) {
			break
		}
		// The decoder trusts the lengths in a message, so the checksum comes first.
		body := rest[headerSize:][:length]
		var message Message
		if frameSum(rest[:4], body) != binary.LittleEndian.Uint32(rest[4:]) || msgpack.Unmarshal(body, &message) != nil {
			break
		}
		each(message)
		rest = rest[headerSize+length:]
	}
	return len(data) - len(rest)
}
