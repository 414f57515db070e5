package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Certain returns the programs that must be there before a command starts. It
// leaves out one that runs only on a condition, one that follows a change of PATH
// or of the folder, and one named by a path that an earlier command may have made.
func Certain(command, setup string) []string {
	prelude, body, err := parseBoth(command, setup)
	if err != nil {
		return nil
	}
	f := &foresight{logic: analyse(prelude.file, body.file), optional: map[syntax.Node]bool{}}
	walk(prelude.file, f.enter, f.leave)
	walk(body.file, f.enter, f.leave)
	return f.programs
}

// foresight follows a command in the order of its text.
type foresight struct {
	*logic
	programs []string
	// optional holds the nodes that may not run, and conditions counts the open ones.
	optional   map[syntax.Node]bool
	conditions int

	pathChanged, folderChanged bool
	// making is set once a program has started, and made once it may have ended.
	making, made bool
}

func (f *foresight) enter(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.IfClause, *syntax.CaseClause, *syntax.FuncDecl:
		f.optional[node] = true
	case *syntax.BinaryCmd:
		if node.Op != syntax.Pipe {
			f.optional[node.Y] = node.Op == syntax.OrStmt || !f.mustSucceed(node.X)
		}
	}
	if f.optional[node] {
		f.conditions++
	}
	if stmt, ok := node.(*syntax.Stmt); ok {
		f.follow(stmt)
	}
	return true
}

func (f *foresight) mustSucceed(stmt *syntax.Stmt) bool {
	return f.facts[stmt].use != tested && !f.facts[stmt].nested
}

func (f *foresight) leave(node syntax.Node) {
	if f.optional[node] {
		f.conditions--
	}
	if stmt, ok := node.(*syntax.Stmt); ok && f.facts[stmt].stages == 0 && !f.feeds(stmt) {
		f.made = f.making
	}
}

// feeds says whether a statement is the first few stages of a longer pipeline.
func (f *foresight) feeds(stmt *syntax.Stmt) bool {
	binary, ok := stmt.Cmd.(*syntax.BinaryCmd)
	return ok && f.facts[binary.Y].stage < f.facts[binary.Y].stages
}

func (f *foresight) follow(stmt *syntax.Stmt) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return
	}
	f.pathChanged = f.pathChanged || slices.ContainsFunc(call.Assigns, func(a *syntax.Assign) bool { return a.Name.Value == "PATH" })
	builtin := builtinOf(stmt)
	switch builtin {
	case "cd":
		f.folderChanged = true
	case ".", "eval", "alias":
		f.pathChanged = true
	case "export", "readonly", "local":
		f.pathChanged = f.pathChanged || slices.ContainsFunc(call.Args, setsPath)
	}
	program := f.programOf(stmt)
	isPath := strings.Contains(program, "/")
	inDoubt := f.conditions > 0 || f.facts[stmt].use == tested || f.pathChanged || isPath && (f.made || f.folderChanged && !path.IsAbs(program))
	if program != "" && !inDoubt {
		f.programs = append(f.programs, program)
	}
	f.making = f.making || len(call.Args) > 0 && builtin == ""
}

func setsPath(word *syntax.Word) bool {
	part := word.Parts[0]
	if quoted, ok := part.(*syntax.DblQuoted); ok && len(quoted.Parts) > 0 {
		part = quoted.Parts[0]
	}
	return strings.HasPrefix(plain(&syntax.Word{Parts: []syntax.WordPart{part}}), "PATH=")
}
