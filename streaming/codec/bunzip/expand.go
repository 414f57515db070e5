package bunzip

// After runStart equal bytes, the next byte counts further copies.
const runStart = 4

// expander hands out a block's bytes: it joins the unsorted pieces, and undoes
// the randomising and the run-length coding.
type expander struct {
	pages  []byte
	pieces []piece
	next   uint32 // piece
	unread []byte // of the current piece
	left   int    // bytes of the block, unread included

	flipAt int // the value of left at the next randomised byte; 0 or less if there is none
	flips  int

	previous byte
	equal    int // how many bytes in a row were previous
	owed     int // copies of previous that are still to be handed out
}

func (e *expander) start(b *block, u *unsorter) {
	first := u.unsort(b)
	*e = expander{pages: b.column[:cap(b.column)], pieces: u.pieces, next: first, left: len(b.column)}
	if b.randomised {
		e.flipAt = e.left - (flipGap(0) - flipLead)
	}
}

// read returns 0 at the block's end.
func (e *expander) read(p []byte) (n int) {
	for n < len(p) {
		switch {
		case e.owed > 0:
			copies := min(e.owed, len(p)-n)
			fill(p[n:], copies, e.previous)
			e.owed -= copies
			n += copies
		case e.left == 0:
			return n
		case len(e.unread) == 0:
			piece := e.pieces[e.next]
			e.unread, e.next = e.pages[piece.start:piece.end], piece.next
		case e.left == e.flipAt:
			// A ring may pass this byte again, so the flip is made on a copy.
			flipped := [1]byte{e.unread[0] ^ 1}
			n += e.take(p[n:], flipped[:])
			e.flips++
			e.flipAt -= flipGap(e.flips)
		default:
			n += e.take(p[n:], e.unread[:min(len(e.unread), e.left-max(e.flipAt, 0), len(p)-n)])
		}
	}
	return n
}

// take copies the block's next bytes to p, which has room for them. It stops
// early after a run's count.
func (e *expander) take(p, next []byte) (n int) {
	previous, equal := e.previous, e.equal
	for ; n < len(next) && equal < runStart; n++ {
		value := next[n]
		if value != previous {
			equal = 0
		}
		equal++
		previous, p[n] = value, value
	}
	taken := n
	if n < len(next) {
		e.owed, equal = int(next[n]), 0
		taken++
	}
	e.previous, e.equal = previous, equal
	e.unread, e.left = e.unread[taken:], e.left-taken
	return n
}
