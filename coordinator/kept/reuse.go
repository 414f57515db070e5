package kept

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/vmihailenco/msgpack/v5"

	"gomr/dfs/chunk"
	"gomr/streaming"
)

// Task is a task with all that decides its result.
type Task struct {
	Step     *streaming.Step
	Attempt  streaming.Attempt
	Shuffled streaming.Shuffled
	// Producers are the Stamps of the winners whose parts it reads, as input or as files.
	Producers []string
}

func (t Task) key() taskKey {
	return taskKey{stageKey{t.Step.Name, t.Attempt.Phase, t.Attempt.Source}, t.Attempt.Index}
}

// Done is a finished task.
type Done struct {
	Result *streaming.Result
	// Stamp is new whenever the task really ran.
	Stamp string
}

const (
	notFinished = "not finished last time"
	outputLost  = "what was kept is missing or damaged"
)

// Reuse returns what an earlier run made of the same task, with its chunks
// verified and its files back under the attempt's OutputDir. Otherwise it says
// why not, in the same words for the same reason.
//
// Call it for every task before its first attempt: it takes the fingerprint.
func (f *Folder) Reuse(ctx context.Context, task Task) (done *Done, whyNot string) {
	now := f.fingerprint(task)
	f.mutex.Lock()
	f.begun[task.key()] = now
	last := f.finished[task.key()]
	var then fingerprint
	if last != nil {
		then = fingerprint{recipe: recipe{ID: last.Recipe, Parts: f.recipes[last.Recipe]}, parts: last.Parts}
	}
	f.mutex.Unlock()

	if last == nil {
		return nil, notFinished
	}
	if unknown := f.toolkitOf(task).unknown; unknown != "" {
		return nil, unknown
	}
	if change := now.changeSince(then); change != "" {
		return nil, change
	}
	if last.Spoiled != "" {
		return nil, last.Spoiled
	}
	var result streaming.Result
	if msgpack.Unmarshal(last.Result, &result) != nil {
		return nil, outputLost
	}
	// A task that keeps within the limit gives the same whatever the limit is.
	if result.Counters[streaming.FrameworkGroup][streaming.BadRecordsSkipped] > int64(task.Step.SkipBadRecords) {
		return nil, "it set aside more records than skip_bad_records now allows"
	}
	for _, id := range last.Chunks {
		if ctx.Err() != nil || f.chunks.Verify(id) != nil {
			return nil, outputLost
		}
	}
	if f.restore(ctx, last, &result, task.Attempt.OutputDir) != nil {
		return nil, outputLost
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.noteStaged(last, &result)
	return &Done{Result: &result, Stamp: last.Stamp}, ""
}

// Keep notes a task's winning attempt. It returns a Done even with an error,
// which means only that a later run will do the task again.
func (f *Folder) Keep(task Task, result *streaming.Result) (*Done, error) {
	f.mutex.Lock()
	before, begun := f.begun[task.key()]
	f.mutex.Unlock()

	done := &Done{Result: result, Stamp: rand.Text()}
	if !begun {
		return done, fmt.Errorf("%s %d has no fingerprint from before it ran", task.Attempt.Phase, task.Attempt.Index)
	}
	next := &finishedTask{
		Key: task.key(), Stamp: done.Stamp, Recipe: before.recipe.ID, Parts: before.parts,
		Spoiled: f.changeWhileRunning(task, before), Chunks: chunksOf(result),
	}
	var err error
	if next.Result, err = msgpack.Marshal(result); err != nil {
		return done, err
	}
	if next.Files, err = f.link(result, task.Attempt.OutputDir, done.Stamp); err != nil {
		return done, err
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	e := entry{Task: next}
	if _, known := f.recipes[next.Recipe]; !known {
		e.Recipe = &before.recipe
	}
	f.noteStaged(next, result)
	if err := f.ledger.add(e); err != nil {
		return done, err
	}
	last := f.finished[next.Key]
	f.learn(e)
	if next.lacksFiles() {
		f.uncopied = append(f.uncopied, next)
	}
	if last != nil {
		for _, path := range f.holdings(last) {
			if removeErr := os.Remove(path); !errors.Is(removeErr, os.ErrNotExist) {
				err = errors.Join(err, removeErr)
			}
		}
	}
	return done, err
}

// changeWhileRunning says what may have differed from a task's fingerprint when it ran.
func (f *Folder) changeWhileRunning(task Task, before fingerprint) string {
	change := f.fingerprint(task).changeSince(before)
	if change == "" {
		change = f.toolkitOf(task).changeSinceOpen()
	}
	if change == "" {
		return ""
	}
	return change + " during the last run"
}

func chunksOf(result *streaming.Result) []chunk.ID {
	var ids []chunk.ID
	if result.Chunk != "" {
		ids = append(ids, result.Chunk)
	}
	for _, part := range result.Parts {
		if id, isChunk := chunk.IDOf(part.Path); isChunk {
			ids = append(ids, id)
		}
	}
	return ids
}
