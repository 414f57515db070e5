package shell

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// SIGPIPE is the status that sh gives a program that was killed by a broken pipe.
const SIGPIPE = 128 + 13

// wrapper puts the reporting code around the parts of a setup and its command.
type wrapper struct {
	*logic
	okExit map[string][]int
	fd     string
	parts  []Part
	// passedOn remembers the results of harmless.
	passedOn map[*syntax.Stmt][]int
}

// wrap returns a source's text with code inserted. Nothing in it is moved, and no
// line is added, so comments and here-documents stay what they are.
func (w *wrapper) wrap(s *source) string {
	type insertion struct {
		at   uint
		text string
	}
	var insertions []insertion
	var closers []string
	walk(s.file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			// Escapes between backquotes are read twice, so their offsets are not the text's.
			return !node.Backquotes || !strings.Contains(s.text[node.Left.Offset():node.Right.Offset()], `\`)
		case *syntax.Stmt:
			before, after := w.around(s, node)
			if closers = append(closers, after); before != "" {
				insertions = append(insertions, insertion{startOf(node), before})
			}
		}
		return true
	}, func(node syntax.Node) {
		if stmt, ok := node.(*syntax.Stmt); ok {
			if after := closers[len(closers)-1]; after != "" {
				insertions = append(insertions, insertion{s.endOf(stmt), after})
			}
			closers = closers[:len(closers)-1]
		}
	})
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.at, b.at) })
	var script strings.Builder
	var copied uint
	for _, in := range insertions {
		script.WriteString(s.text[copied:in.at])
		script.WriteString(in.text)
		copied = in.at
	}
	return script.String() + s.text[copied:]
}

// around returns the code that goes before and after a statement, and notes it if it is a part.
func (w *wrapper) around(s *source, stmt *syntax.Stmt) (before, after string) {
	facts := w.facts[stmt]
	if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		// What stopped the list has been reported if it was a failure.
		if binary.Op == syntax.AndStmt && facts.use == ignored {
			return " { ", " || :; } "
		}
		return "", ""
	}
	watched, program := w.watches(stmt), w.programOf(stmt)
	if s.isSetup && stmt.Background && !w.waits() {
		// It is a server. A shell that watched it would hold the stdout that was saved around the setup.
		watched = false
	}
	if !watched && program == "" {
		return "", ""
	}
	part := w.describe(s, stmt)
	w.parts = append(w.parts, part)
	if program != "" {
		after = " " + w.fd + ">&-"
	}
	if !watched {
		return "", after
	}
	report := fmt.Sprintf(" || _gomr %d $? '%s'", len(w.parts)-1, strings.Trim(fmt.Sprint(part.OK), "[]"))
	if facts.use == guarding {
		report += " $?"
	}
	switch {
	case replacesShell(stmt):
		return " { ( ", after + " )" + report + "; exit; } "
	case facts.stages > 0:
		// The subshell keeps exit or a bad expansion from ending the reporter too.
		// It costs no process, since sh gives way to a subshell's last program.
		return " { ( ", after + " )" + report + "; } "
	}
	if stmt.Background && s.givesUpStdout(stmt) {
		// Else the shell that waits for it would hold stdout open, and the task would never end.
		return " { exec >/dev/null; ", after + report + "; } "
	}
	return " { ", after + report + "; } "
}

// waits says whether the script ever waits for its background programs.
func (l *logic) waits() bool {
	for stmt := range l.facts {
		if builtinOf(stmt) == "wait" {
			return true
		}
	}
	return false
}

// givesUpStdout says whether a statement sends its stdout to a file before it has made any other use of it.
func (s *source) givesUpStdout(stmt *syntax.Stmt) bool {
	for _, redirect := range stmt.Redirs {
		name := path.Base(strings.Trim(s.text[redirect.Word.Pos().Offset():redirect.Word.End().Offset()], `"'`))
		if name == "1" || name == "stdout" || strings.ContainsAny(name, "$`") { // it is, or may be, stdout itself
			return false
		}
		toFile := redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut
		if toFile && (redirect.N == nil || redirect.N.Value == "1") {
			return true
		}
	}
	return false
}

// watches says whether a statement may fail in a way that nothing inside it reports.
func (w *wrapper) watches(stmt *syntax.Stmt) bool {
	facts, builtin := w.facts[stmt], builtinOf(stmt)
	switch {
	case facts.use == tested:
		return false
	case facts.use == guarding && facts.nested && (builtin == "[" || builtin == "test"):
		return false
	}
	switch stmt.Cmd.(type) {
	case *syntax.FuncDecl:
		return false
	case *syntax.CallExpr, *syntax.Subshell:
		return true
	}
	return facts.stages > 0 || len(stmt.Redirs) > 0 || stmt.Background
}

func (l *logic) programOf(stmt *syntax.Stmt) string {
	args := argsOf(stmt)
	if replacesShell(stmt) {
		args = args[1:]
	}
	if name := nameOf(args); !isBuiltin(name) && l.functions[name] == nil {
		return name
	}
	return ""
}

func (w *wrapper) describe(s *source, stmt *syntax.Stmt) Part {
	facts := w.facts[stmt]
	part := Part{Text: strings.TrimSuffix(s.text[startOf(stmt):s.endOf(stmt)], "\\\n"), Program: w.programOf(stmt), OK: w.harmless(stmt)}
	if !s.isSetup {
		part.Stage, part.Stages = max(facts.stage, 1), max(facts.stages, 1)
	}
	return part
}

// harmless returns the statuses of a statement that are no failure.
func (w *wrapper) harmless(stmt *syntax.Stmt) []int {
	statuses, known := w.passedOn[stmt]
	if known {
		return statuses
	}
	w.passedOn[stmt] = nil // a function may call itself
	for _, name := range statusNames(argsOf(stmt)) {
		statuses = append(statuses, w.okExit[name]...)
		if slices.Contains([]string{"grep", "egrep", "fgrep", "zgrep", "rg"}, name) {
			statuses = append(statuses, 1)
		}
	}
	if w.facts[stmt].upstream {
		statuses = append(statuses, SIGPIPE)
	}
	for _, origin := range w.origins(stmt) {
		if w.facts[origin].use != ignored {
			statuses = append(statuses, w.harmless(origin)...)
		}
	}
	slices.Sort(statuses)
	w.passedOn[stmt] = slices.Compact(statuses)
	return w.passedOn[stmt]
}

// startOf returns where a statement starts: a list at any "!", and a command after it.
func startOf(stmt *syntax.Stmt) uint {
	if _, isList := stmt.Cmd.(*syntax.BinaryCmd); isList {
		return stmt.Pos().Offset()
	}
	if stmt.Cmd == nil || len(stmt.Redirs) > 0 && stmt.Cmd.Pos().After(stmt.Redirs[0].Pos()) {
		return stmt.Redirs[0].Pos().Offset()
	}
	return stmt.Cmd.Pos().Offset()
}

// endOf returns where a statement ends, before any ";" or "&" and the bodies of its here-documents.
func (s *source) endOf(stmt *syntax.Stmt) (end uint) {
	switch command := stmt.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		end = s.endOf(command.Y)
	case *syntax.FuncDecl:
		end = s.endOf(command.Body)
	case *syntax.CallExpr:
		end = command.End().Offset()
		// The parser misplaces the end of an empty assignment whose name is broken over lines.
		if n := len(command.Assigns); len(command.Args) == 0 && command.Assigns[n-1].Value == nil {
			start := command.Assigns[n-1].Pos().Offset()
			end = start + uint(strings.IndexByte(s.text[start:], '=')+1)
		}
	default:
		end = command.End().Offset()
	}
	for _, redirect := range stmt.Redirs {
		end = max(end, redirect.Word.End().Offset())
	}
	return end
}
