package coordinator

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gomr/conf/urlpath"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/streaming"
	"gomr/streaming/input"
)

// vet refuses an event that names what is not the attempt's. The paths in it are
// moved, printed and granted to other agents, so none may lead to the submitter's own files.
func (a *attempt) vet(event proto.Event) error {
	pieces := event.Pieces
	if result := event.Result; result != nil {
		if event.Failure != nil || result.Chunk != "" && !result.Chunk.IsValid() {
			return errors.New("its result makes no sense")
		}
		pieces = slices.Concat(pieces, result.Pieces)
		for i, file := range slices.Concat(result.Parts, result.Files) {
			inChunk := i < len(result.Parts) && a.step.spec.Output.Path == ""
			if inChunk && !isChunk(file.Path) || !inChunk && !isBeneath(file.Path, a.work.OutputDir) || !filepath.IsLocal(file.Name) {
				return fmt.Errorf("it gives %q as its file %q", file.Path, file.Name)
			}
		}
	}
	isForeign := func(piece input.Piece) bool {
		return a.work.Phase != streaming.Expand || piece.Path != a.work.Splits[0].Pieces[0].Path || !isChunk(piece.Copy)
	}
	if slices.ContainsFunc(pieces, isForeign) {
		return errors.New("it yields what is no piece of its input")
	}
	return nil
}

func isChunk(name string) bool {
	id, ok := chunk.IDOf(name)
	return ok && id.IsValid()
}

func isBeneath(name, dir string) bool {
	return name == urlpath.Clean(name) && strings.HasPrefix(name, dir+"/")
}
