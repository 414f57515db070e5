package shell

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxText    = 64 << 10
	maxNesting = 64
	useAFile   = "move it into a script file"
)

var errTooLong = errors.New("the command is too long for sh to take as an argument (64 KiB, or less with very many parts); " + useAFile)

// Error is a fault at one place in a command or its setup.
type Error struct {
	InSetup bool
	// Line and Column count from 1, in characters.
	Line, Column int
	Reason       string
}

func (e *Error) Error() string {
	place := fmt.Sprintf("column %d", e.Column)
	if e.Line > 1 {
		place = fmt.Sprintf("line %d, %s", e.Line, place)
	}
	if e.InSetup {
		return place + " of setup: " + e.Reason
	}
	return place + " of the command: " + e.Reason
}

// source is a parsed command or setup.
type source struct {
	text    string
	file    *syntax.File
	isSetup bool
}

func parseBoth(command, setup string) (prelude, body *source, err error) {
	if prelude, err = parse(setup, true); err != nil {
		return nil, nil, err
	}
	body, err = parse(command, false)
	return prelude, body, err
}

func parse(text string, isSetup bool) (*source, error) {
	if len(text) > maxText {
		return nil, errTooLong
	}
	// The parser passes over NUL and the CR of CR LF, and sh does not. The last LF
	// keeps a final backslash from escaping what is put after it.
	s := &source{text: strings.ReplaceAll(text, "\r\n", "\n") + "\n", isSetup: isSetup}
	if at := strings.IndexByte(s.text, 0); at >= 0 {
		return nil, s.fault(uint(at), "a command cannot hold a NUL byte")
	}
	var err error
	if s.file, err = parseAs(syntax.LangPOSIX, s.text); err != nil {
		return nil, s.explain(err)
	}
	depth := 0
	walk(s.file, func(node syntax.Node) bool {
		if nests(node) {
			depth++
		}
		if err == nil && depth > maxNesting {
			err = s.fault(node.Pos().Offset(), fmt.Sprintf("it is nested more than %d deep; %s", maxNesting, useAFile))
		}
		if err == nil {
			err = s.checkPortable(node)
		}
		return true
	}, func(node syntax.Node) {
		if nests(node) {
			depth--
		}
	})
	if err != nil {
		return nil, err
	}
	return s, s.checkReturns()
}

// checkReturns refuses a CR that the parser takes for a blank, since sh does not.
func (s *source) checkReturns() error {
	outside := []byte(s.text)
	syntax.Walk(s.file, func(node syntax.Node) bool {
		word, isWord := node.(*syntax.Word)
		if isWord && word.End().After(word.Pos()) {
			clear(outside[word.Pos().Offset():min(int(word.End().Offset()), len(outside))])
		}
		return !isWord
	})
	if at := bytes.IndexByte(outside, '\r'); at >= 0 {
		return s.fault(uint(at), "a carriage return (CR) stands outside quotes; remove or quote it")
	}
	return nil
}

func parseAs(language syntax.LangVariant, text string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(text), "")
}

// walk is [syntax.Walk] that also says which node it leaves.
func walk(root syntax.Node, enter func(syntax.Node) bool, leave func(syntax.Node)) {
	var open []syntax.Node
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			leave(open[len(open)-1])
			open = open[:len(open)-1]
			return true
		}
		if !enter(node) {
			return false
		}
		open = append(open, node)
		return true
	})
}

// nests says whether a node holds lists of commands of its own.
func nests(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Block, *syntax.Subshell, *syntax.CmdSubst, *syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause, *syntax.FuncDecl:
		return true
	case *syntax.IfClause:
		return node.Else == nil // once for a chain of elifs
	}
	return false
}

func (s *source) fault(offset uint, reason string) *Error {
	before := s.text[:min(int(offset), len(s.text))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{InSetup: s.isSetup, Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(line) + 1, Reason: reason}
}

func (s *source) bashism(at syntax.Pos, feature, instead string) *Error {
	if instead != "" {
		instead += ", or "
	}
	return s.fault(at.Offset(), "commands run in a plain POSIX sh, which lacks "+feature+"; "+instead+"wrap the command in bash -c '...'")
}

func (s *source) explain(err error) error {
	if fault, ok := errors.AsType[syntax.LangError](err); ok {
		return s.bashism(fault.Pos, fault.Feature, "")
	}
	fault, ok := errors.AsType[syntax.ParseError](err)
	if !ok {
		return err
	}
	if _, err := parseAs(syntax.LangBash, s.text); err == nil {
		return s.bashism(fault.Pos, "this syntax", "")
	}
	return s.fault(fault.Pos.Offset(), fault.Text)
}

// checkPortable refuses what parses as POSIX but was meant for bash, and would
// fail or give other bytes wherever sh is not bash.
func (s *source) checkPortable(node syntax.Node) error {
	switch node := node.(type) {
	case *syntax.Word:
		for i, part := range node.Parts {
			quoted, ok := part.(*syntax.SglQuoted)
			if ok && (quoted.Dollar || i > 0 && isDollar(node.Parts[i-1])) {
				return s.bashism(node.Pos(), "$'...'", `write "$(printf '\t')" for a tab`)
			}
		}
	case *syntax.Subshell:
		if text := s.text[node.Pos().Offset():node.End().Offset()]; strings.HasPrefix(text, "((") && strings.HasSuffix(text, "))") {
			return s.bashism(node.Pos(), "((...))", "write $((...))")
		}
	case *syntax.FuncDecl:
		if node.Name == nil {
			return s.fault(node.Pos().Offset(), "a function needs a name before ()")
		}
		// The parser takes what follows for more of the body, and sh does not.
		if list, ok := node.Body.Cmd.(*syntax.BinaryCmd); ok {
			return s.fault(list.OpPos.Offset(), "end a function's definition with ; or a new line, not with "+list.Op.String())
		}
	case *syntax.WordIter:
		return s.checkBraces(node.Items)
	case *syntax.CallExpr:
		if feature, instead := bashCommand(node.Args); feature != "" {
			return s.bashism(node.Args[0].Pos(), feature, instead)
		}
		return s.checkBraces(node.Args)
	}
	return nil
}

func isDollar(part syntax.WordPart) bool {
	literal, ok := part.(*syntax.Lit)
	return ok && literal.Value == "$"
}

func (s *source) checkBraces(words []*syntax.Word) error {
	for _, word := range words {
		split := *word
		syntax.SplitBraces(&split)
		if slices.ContainsFunc(split.Parts, func(part syntax.WordPart) bool { _, ok := part.(*syntax.BraceExp); return ok }) {
			return s.bashism(word.Pos(), "brace expansion", "quote the braces if they are text")
		}
	}
	return nil
}

func bashCommand(args []*syntax.Word) (feature, instead string) {
	if len(args) == 0 {
		return "", ""
	}
	has := func(text string) bool {
		return slices.ContainsFunc(args, func(word *syntax.Word) bool { return word.Lit() == text })
	}
	switch name := args[0].Lit(); name {
	case "[[":
		return "[[ ... ]]", "write [ ... ]"
	case "source":
		return "source", "write . ./FILE"
	case "declare", "typeset", "let", "shopt", "mapfile", "readarray", "pushd", "popd":
		return name, ""
	case "set":
		if has("pipefail") {
			return "pipefail", "leave it out, since every stage's status counts already"
		}
	case "[", "test":
		if has("==") {
			return "== in a test", "write ="
		}
	case "echo":
		if len(args) > 1 && slices.Contains([]string{"-e", "-ne", "-en"}, args[1].Lit()) {
			return "echo -e", "use printf"
		}
	}
	return "", ""
}
