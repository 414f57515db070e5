package coordinator

import (
	"fmt"
	"testing"

	"gomr/dfs"
	"gomr/streaming/input"
)

func TestASplitIsNearTheHostsThatStoreMostOfIt(t *testing.T) {
	layouts := map[string]*[]dfs.Span{"gomr:///f": {
		{Offset: 0, Length: 10, Hosts: []string{"b", "a"}},
		{Offset: 10, Length: 10, Hosts: []string{"c", "b"}},
		{Offset: 20, Length: 10, Hosts: []string{"d"}},
		{Offset: 30, Length: 10},
	}}
	for _, test := range []struct {
		piece input.Piece
		want  []string
	}{
		{input.Piece{Path: "gomr:///f", Length: 10}, []string{"a", "b"}},
		{input.Piece{Path: "gomr:///f", Start: 8, Length: 10}, []string{"b"}},
		{input.Piece{Path: "gomr:///f", Start: 16, Length: 9}, []string{"d"}},
		{input.Piece{Path: "gomr:///f", Start: 30, Length: 10}, nil},
		{input.Piece{Path: "/f", Length: 10}, nil},
	} {
		wantEqual(t, fmt.Sprint(test.piece), hostsOfMost([]input.Split{{Pieces: []input.Piece{test.piece}}}, layouts), test.want)
	}
}
