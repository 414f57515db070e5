package bunzip

import "slices"

const (
	// lanes is how many walks go on at once.
	lanes = 16
	// A walk starts at every startGap-th row.
	startGap = 512
	// pageSize is how much room for its bytes a lane takes at a time.
	pageSize = 1024
	// unsortSlack is the room that a column needs past its end, for part-filled pages.
	unsortSlack = (lanes + 1) * pageSize
)

// unsorter undoes the Burrows-Wheeler transform.
//
// Each row links to the next byte's, anywhere in megabytes of links, so a
// single walk spends nearly all its time waiting for memory. Instead many walks
// take turns, each from one starting row until it meets another, and their
// waits overlap. They leave the text in pieces.
type unsorter struct {
	// links has, for each sorted rotation, its first byte and, above that, the
	// row of the rotation that starts one byte later.
	links []uint32
	// pieces starts with the first piece of each walk, in the order of their rows.
	pieces []piece
}

// piece is a stretch of the text, never empty. The pieces form a ring, which
// for a text that repeats itself exactly is shorter than the text.
type piece struct{ start, end, next uint32 }

// lane is a walk under way.
type lane struct{ row, at, piece uint32 }

// unsort overwrites the block's column with the pieces, and returns the text's first one.
func (u *unsorter) unsort(b *block) (first uint32) {
	u.link(b)
	u.walk(b.column[:cap(b.column)], uint32(b.origin%startGap))
	return uint32(b.origin / startGap)
}

func (u *unsorter) link(b *block) {
	size := len(b.column)
	if cap(u.links) < size {
		// Full blocks differ a little in size, so leave room for the next.
		u.links = make([]uint32, min(2*size, cap(b.column)))
	}
	links := u.links[:size]
	var rows [256]uint32 // the next row that starts with each byte
	for value := 1; value < len(rows); value++ {
		rows[value] = rows[value-1] + b.counts[value-1]
	}
	for i, value := range b.column {
		links[rows[value]] = uint32(i)<<8 | uint32(value)
		rows[value]++
	}
	u.links = links
}

// walk starts at firstRow and every startGap rows after it. Whatever the column
// was, exactly one link leads to each row, so every walk ends and no row is met twice.
func (u *unsorter) walk(pages []byte, firstRow uint32) {
	links := u.links
	walks := (uint32(len(links)) - firstRow + startGap - 1) / startGap
	u.pieces = slices.Grow(u.pieces[:0], int(walks))[:walks]

	var all [lanes]lane
	busy := all[:min(lanes, walks)]
	var started, freePage uint32
	for i := range busy {
		busy[i] = lane{row: firstRow + started*startGap, at: freePage, piece: started}
		u.pieces[started].start = freePage
		started++
		freePage += pageSize
	}
	for len(busy) > 0 {
		l := step(busy, links, pages, firstRow)
		ended := &u.pieces[l.piece]
		ended.end = l.at
		if l.row%startGap != firstRow { // the walk goes on in another page
			l.piece = uint32(len(u.pieces))
			ended.next = l.piece
			u.pieces = append(u.pieces, piece{})
		} else {
			ended.next = l.row / startGap
			if started == walks {
				*l, busy = busy[len(busy)-1], busy[:len(busy)-1]
				continue
			}
			l.row, l.piece = firstRow+started*startGap, started
			started++
		}
		if l.at%pageSize == 0 {
			l.at = freePage
			freePage += pageSize
		}
		u.pieces[l.piece].start = l.at
	}
}

// step advances the lanes in turn, until one meets a starting row or fills its page.
func step(busy []lane, links []uint32, pages []byte, firstRow uint32) *lane {
	for {
		for i := range busy {
			l := &busy[i]
			link := links[l.row]
			pages[l.at] = byte(link)
			l.row, l.at = link>>8, l.at+1
			if l.row%startGap == firstRow || l.at%pageSize == 0 {
				return l
			}
		}
	}
}
