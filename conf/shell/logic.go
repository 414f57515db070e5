package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// use is what the user's own logic does with a statement's status.
type use uint8

const (
	// ignored: a failure fails the attempt, and any other status becomes 0.
	ignored use = iota
	// guarding: a failure fails the attempt, and any other status decides what runs next.
	guarding
	// tested: no status is a failure.
	tested
)

// facts is what a statement's surroundings say about it.
type facts struct {
	use use
	// stage is its place, from 1, in a pipeline of stages. Both are 0 outside one.
	stage, stages int
	// upstream is set in and beneath any stage but the last.
	upstream bool
	// nested is set beneath the outermost list.
	nested bool
}

// logic is the flow of statuses through a setup and its command.
type logic struct {
	facts     map[*syntax.Stmt]*facts
	functions map[string][]*syntax.Stmt // the bodies, by name
	// followsJobs is set if $! is read: it must then be the program's own id.
	followsJobs bool
}

func analyse(files ...*syntax.File) *logic {
	l := &logic{facts: map[*syntax.Stmt]*facts{}, functions: map[string][]*syntax.Stmt{}}
	for _, file := range files {
		for node := range syntax.Preorder(file) {
			switch node := node.(type) {
			case *syntax.Stmt:
				l.facts[node] = &facts{}
			case *syntax.FuncDecl:
				l.functions[node.Name.Value] = append(l.functions[node.Name.Value], node.Body)
			}
			l.followsJobs = l.followsJobs || isParameter(node, "!")
		}
	}
	for _, file := range files {
		l.read(file)
	}
	return l
}

func isParameter(node syntax.Node, name string) bool {
	expansion, ok := node.(*syntax.ParamExp)
	return ok && expansion.Param != nil && expansion.Param.Value == name
}

func (l *logic) read(file *syntax.File) {
	depth, loops := 0, 0
	count := func(node syntax.Node, step int) {
		switch node.(type) {
		case *syntax.WhileClause, *syntax.ForClause:
			loops += step
		}
		if _, isIf := node.(*syntax.IfClause); isIf || nests(node) {
			depth += step
		}
	}
	walk(file, func(node syntax.Node) bool {
		count(node, 1)
		for _, list := range listsOf(node) {
			for i := 1; i < len(list); i++ {
				if readsStatus(list[i]) {
					l.mark(list[i-1], tested)
				}
			}
		}
		switch node := node.(type) {
		case *syntax.IfClause:
			l.mark(last(node.Cond), tested)
		case *syntax.WhileClause:
			l.mark(last(node.Cond), tested)
		case *syntax.Stmt:
			l.facts[node].nested = depth > 0
			l.readStmt(node, loops > 0)
		}
		return true
	}, func(node syntax.Node) { count(node, -1) })
}

func (l *logic) readStmt(stmt *syntax.Stmt, inLoop bool) {
	if stmt.Negated || stmt.Background && l.followsJobs {
		l.mark(stmt, tested)
	}
	binary, ok := stmt.Cmd.(*syntax.BinaryCmd)
	switch {
	case !ok:
	case binary.Op == syntax.Pipe:
		l.readPipeline(binary)
	case binary.Op == syntax.OrStmt || inLoop:
		l.mark(binary.X, tested)
	default:
		l.mark(binary.X, guarding)
	}
}

// readPipeline numbers the stages. A pipeline is a tree that leans left.
func (l *logic) readPipeline(pipe *syntax.BinaryCmd) {
	if l.facts[pipe.Y].stages > 0 {
		return
	}
	stages := []*syntax.Stmt{pipe.Y}
	for inner, ok := pipe.X.Cmd.(*syntax.BinaryCmd); ok; inner, ok = pipe.X.Cmd.(*syntax.BinaryCmd) {
		pipe = inner
		stages = append(stages, pipe.Y)
	}
	stages = append(stages, pipe.X)
	for i, stage := range stages {
		l.facts[stage].stage, l.facts[stage].stages = len(stages)-i, len(stages)
		if i > 0 {
			l.markUpstream(stage)
		}
	}
}

func (l *logic) markUpstream(root *syntax.Stmt) {
	syntax.Walk(root, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			return true
		}
		if l.facts[stmt].upstream {
			return false
		}
		l.facts[stmt].upstream = true
		for _, body := range l.functions[nameOf(argsOf(stmt))] {
			l.markUpstream(body)
		}
		return true
	})
}

// mark notes a use of a statement's status, and so of those that it comes from.
func (l *logic) mark(stmt *syntax.Stmt, how use) {
	if stmt == nil || l.facts[stmt].use >= how {
		return
	}
	l.facts[stmt].use = how
	for _, origin := range l.origins(stmt) {
		l.mark(origin, how)
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && how == tested {
		syntax.Walk(call, func(node syntax.Node) bool { // [ -n "$(command -v pigz)" ]
			substitution, ok := node.(*syntax.CmdSubst)
			if ok {
				l.mark(last(substitution.Stmts), tested)
			}
			return !ok
		})
	}
}

// origins returns the statements whose status may become this one's. A loop has
// none: nobody sees the status of any round but its last.
func (l *logic) origins(stmt *syntax.Stmt) (origins []*syntax.Stmt) {
	switch command := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		if len(command.Args) > 0 {
			return l.functions[nameOf(command.Args)]
		}
		syntax.Walk(command, func(node syntax.Node) bool {
			substitution, ok := node.(*syntax.CmdSubst)
			if ok {
				origins = []*syntax.Stmt{last(substitution.Stmts)}
			}
			return !ok
		})
	case *syntax.BinaryCmd:
		if origins = append(origins, command.Y); command.Op == syntax.AndStmt {
			origins = append(origins, command.X)
		}
	case *syntax.IfClause:
		for clause := command; clause != nil; clause = clause.Else {
			origins = append(origins, last(clause.Then))
		}
	case *syntax.CaseClause:
		for _, item := range command.Items {
			origins = append(origins, last(item.Stmts))
		}
	case *syntax.Block, *syntax.Subshell:
		origins = append(origins, last(listsOf(command)[0]))
	}
	return slices.DeleteFunc(origins, func(origin *syntax.Stmt) bool { return origin == nil })
}

func last(list []*syntax.Stmt) *syntax.Stmt {
	if len(list) == 0 {
		return nil
	}
	return list[len(list)-1]
}

// listsOf returns the lists of statements that a node itself holds.
func listsOf(node syntax.Node) [][]*syntax.Stmt {
	switch node := node.(type) {
	case *syntax.File:
		return [][]*syntax.Stmt{node.Stmts}
	case *syntax.Block:
		return [][]*syntax.Stmt{node.Stmts}
	case *syntax.Subshell:
		return [][]*syntax.Stmt{node.Stmts}
	case *syntax.CmdSubst:
		return [][]*syntax.Stmt{node.Stmts}
	case *syntax.CaseItem:
		return [][]*syntax.Stmt{node.Stmts}
	case *syntax.ForClause:
		return [][]*syntax.Stmt{node.Do}
	case *syntax.WhileClause:
		return [][]*syntax.Stmt{node.Cond, node.Do}
	case *syntax.IfClause:
		return [][]*syntax.Stmt{node.Cond, node.Then}
	}
	return nil
}

// readsStatus says whether the first thing that a statement does is to read the
// status of the one before it.
func readsStatus(stmt *syntax.Stmt) bool {
	var first syntax.Node
	switch command := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		return readsStatus(command.X)
	case *syntax.CaseClause:
		first = command.Word
	case *syntax.CallExpr:
		if builtinOf(stmt) == "return" && len(command.Args) == 1 {
			return true
		}
		first = command
	default:
		lists := listsOf(command)
		return len(lists) > 0 && len(lists[0]) > 0 && readsStatus(lists[0][0])
	}
	for node := range syntax.Preorder(first) {
		if isParameter(node, "?") {
			return true
		}
	}
	return false
}
