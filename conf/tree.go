package conf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The limits on a job's text and its tree.
const (
	maxJobBytes = 1 << 20
	maxDepth    = 16
	maxItems    = 10_000
	maxMembers  = 1000
	// maxTree bounds a tree with its aliases written out, where a node counts as
	// its text and nodeCost more.
	maxTree  = 4 << 20
	nodeCost = 32
)

// place is a line of a file or, with no line, a whole file, a flag or a variable.
type place struct {
	source string
	line   int
}

func (p place) String() string {
	if p.line == 0 {
		return printable(p.source)
	}
	return printable(p.source) + ":" + strconv.Itoa(p.line)
}

type nodeKind uint8

const (
	scalarNode nodeKind = iota
	listNode
	mapNode
)

// node is a part of a job as it was written, whether in YAML, in XML or in flags.
type node struct {
	kind nodeKind
	at   place
	// key is its name in a map, and field the field of the table that it belongs to.
	key, field string
	// text is a scalar as it was typed, and blank tells no value at all from "".
	text     string
	blank    bool
	children []*node

	// value is what validation made of a scalar.
	value any
	// bad is set once a fault in the node is reported, so that none follows from it.
	bad bool
}

// get returns a map's member, or nil.
func (n *node) get(key string) *node {
	if n == nil || n.kind != mapNode {
		return nil
	}
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

// items returns a list's items. Any other node is a list of one.
func (n *node) items() []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == listNode:
		return n.children
	}
	return []*node{n}
}

// members returns a map's members.
func (n *node) members() []*node {
	if n == nil || n.kind != mapNode {
		return nil
	}
	return n.children
}

func (n *node) isBad() bool { return n != nil && n.bad }

// valueOf returns a validated scalar's value, unless it is missing or wrong.
func valueOf[T any](n *node, otherwise T) T {
	if n != nil {
		if value, ok := n.value.(T); ok {
			return value
		}
	}
	return otherwise
}

// about starts a message with the node's place and field. A flag is both.
func (n *node) about(format string, args ...any) string {
	text := fmt.Sprintf(format, args...)
	if n.field != "" && n.at.line > 0 {
		text = n.field + ": " + text
	}
	return n.at.String() + ": " + text
}

// maxFaults keeps a generated file with a fault on every line from filling the screen.
const maxFaults = 100

// faults collects all that is wrong with a command.
type faults struct {
	found []fault
	more  bool
}

type fault struct {
	line int
	err  error
}

func (f *faults) add(line int, text string) {
	f.addError(line, errors.New(strings.ReplaceAll(text, "\n", " ")))
}

// addError takes an error whose text is one line.
func (f *faults) addError(line int, err error) {
	switch {
	case slices.ContainsFunc(f.found, func(old fault) bool { return old.line == line && old.err.Error() == err.Error() }):
	case len(f.found) == maxFaults:
		f.more = true
	default:
		f.found = append(f.found, fault{line, err})
	}
}

func (f *faults) addf(at place, format string, args ...any) {
	f.add(at.line, at.String()+": "+fmt.Sprintf(format, args...))
}

// refuse records a fault in a node, unless the node is missing or already bad.
func (f *faults) refuse(n *node, format string, args ...any) {
	if n != nil && !n.bad {
		f.add(n.at.line, n.about(format, args...))
	}
}

// reject is refuse for a node that nothing more can be made of.
func (f *faults) reject(n *node, format string, args ...any) {
	f.refuse(n, format, args...)
	n.bad, n.children = true, nil
}

// err joins the faults in order of line, or returns nil.
func (f *faults) err() error {
	if len(f.found) == 0 {
		return nil
	}
	slices.SortStableFunc(f.found, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, fault := range f.found {
		errs = append(errs, fault.err)
	}
	if f.more {
		errs = append(errs, fmt.Errorf("there are more faults than these %d", maxFaults))
	}
	return errors.Join(errs...)
}

// suggest ends a message about an unknown name with the nearest right one, or with them all.
func suggest(typed string, names []string) string {
	const mostListed = 30
	if near, ok := nearest(typed, names); ok {
		return "; did you mean " + near + "?"
	}
	if len(names) == 0 || len(names) > mostListed {
		return ""
	}
	return "; use " + oneOf(names)
}

// oneOf joins choices as "a, b or c".
func oneOf(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
