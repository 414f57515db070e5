package conf

import "strings"

// nearest returns the name that typed is most likely a slip for, if any is close.
func nearest(typed string, names []string) (string, bool) {
	const mostEdits = 4
	typed = strings.ToLower(typed)
	best, least := "", min(max(len(typed)/3, 1), mostEdits)+1
	for _, name := range names {
		if len(typed) > len(name)+mostEdits {
			continue
		}
		if edits := editDistance(typed, strings.ToLower(name)); edits < least {
			best, least = name, edits
		}
	}
	return best, best != ""
}

// editDistance counts the bytes to add, drop or change to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			change := diagonal
			if a[i] != b[j] {
				change++
			}
			diagonal = row[j+1]
			row[j+1] = min(change, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
