package shuffle

import (
	"bytes"
	"slices"
)

const (
	heaviestKept = 3
	// ShownKeySize is the most bytes that a [Group] keeps of its key.
	ShownKeySize = 200
)

// Groups describes the distinct keys of a merged stream.
type Groups struct {
	Count int64
	// Heaviest are the few keys with the most records, if more than one each,
	// the heaviest first.
	Heaviest []Group
}

// Group is a key and its number of records.
type Group struct {
	Key     []byte
	Records int64
}

type groupCounter struct {
	Groups
	groupOf func(key []byte) []byte
	group   []byte // the current one, if there is a groupOf
	records int64
	current Group
	// heavy is set once current has passed bar, and so has had its key copied.
	heavy bool
	bar   int64
}

func (c *groupCounter) count(it *item, newKey bool) {
	key := it.sortKey[it.rank:]
	if c.groupOf != nil {
		if newKey {
			group := c.groupOf(key)
			if newKey = c.Count == 0 || !bytes.Equal(group, c.group); newKey {
				c.group = append(c.group[:0], group...)
			}
		}
		key = c.group
	}
	if newKey {
		if c.heavy {
			c.Heaviest, c.heavy = c.withCurrent(), false
			if len(c.Heaviest) == heaviestKept {
				c.bar = c.Heaviest[heaviestKept-1].Records - 1
			}
		}
		c.Count++
		c.current.Records = 0
	}
	n := int64(it.records) * int64(it.repeat)
	c.records += n
	if c.current.Records += n; c.current.Records-1 > c.bar && !c.heavy {
		c.current.Key, c.heavy = bytes.Clone(key[:min(len(key), ShownKeySize)]), true
	}
}

func (c *groupCounter) withCurrent() []Group {
	at := 0
	for at < len(c.Heaviest) && c.Heaviest[at].Records >= c.current.Records {
		at++
	}
	all := slices.Insert(slices.Clone(c.Heaviest), at, c.current)
	return all[:min(len(all), heaviestKept)]
}

func (c *groupCounter) summary() Groups {
	if c.heavy {
		return Groups{c.Count, c.withCurrent()}
	}
	return c.Groups
}
