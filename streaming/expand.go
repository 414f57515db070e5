package streaming

import "gomr/streaming/input"

// runExpand decompresses the attempt's one file. What it has yielded stays even if it fails, as maps may be reading that.
func (t *task) runExpand() error {
	noting := pieceNotes{t.observer, &t.result.Pieces}
	return input.Expand(t.ctx, t.host.Files, t.host.Chunks, t.source.Input, t.attempt.Splits[0], t.step.RecordLimit, noting)
}

// pieceNotes lists the pieces that an observer is given.
type pieceNotes struct {
	Observer
	pieces *[]input.Piece
}

func (n pieceNotes) Piece(piece input.Piece) {
	*n.pieces = append(*n.pieces, piece)
	n.Observer.Piece(piece)
}
