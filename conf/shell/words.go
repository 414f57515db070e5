package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// plain returns a word without its quotes, or "" if sh would expand any of it.
func plain(word *syntax.Word) string {
	var text strings.Builder
	for i, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if i == 0 && strings.HasPrefix(part.Value, "~") || part.Value != "[" && strings.ContainsAny(part.Value, "*?[") {
				return ""
			}
			unescape(&text, part.Value, "")
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				literal, ok := inner.(*syntax.Lit)
				if !ok {
					return ""
				}
				unescape(&text, literal.Value, "$`\"\\")
			}
		default:
			return ""
		}
	}
	return text.String()
}

// unescape drops the backslashes that stand before one of only, or if that is empty before anything.
func unescape(to *strings.Builder, text, only string) {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (only == "" || strings.IndexByte(only, text[i+1]) >= 0) {
			i++
		}
		to.WriteByte(text[i])
	}
}

// argsOf returns the words of a simple command, and nil for any other.
func argsOf(stmt *syntax.Stmt) []*syntax.Word {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		return call.Args
	}
	return nil
}

func nameOf(args []*syntax.Word) string {
	if len(args) == 0 {
		return ""
	}
	return plain(args[0])
}

// builtinOf returns the builtin that a statement calls, or "".
func builtinOf(stmt *syntax.Stmt) string {
	if name := nameOf(argsOf(stmt)); isBuiltin(name) {
		return name
	}
	return ""
}

func isBuiltin(name string) bool {
	switch name {
	case ".", ":", "[", "alias", "bg", "break", "cd", "command", "continue", "echo", "eval", "exec", "exit", "export",
		"false", "fc", "fg", "getopts", "hash", "jobs", "kill", "local", "printf", "pwd", "read", "readonly", "return",
		"set", "shift", "test", "times", "trap", "true", "type", "ulimit", "umask", "unalias", "unset", "wait":
		return true
	}
	return false
}

// replacesShell says whether a statement is exec with a program.
func replacesShell(stmt *syntax.Stmt) bool { return builtinOf(stmt) == "exec" && len(argsOf(stmt)) > 1 }

// statusNames returns the base names of the programs whose status a command's is:
// its own, and those that it merely hands over to.
func statusNames(args []*syntax.Word) (names []string) {
	for _, arg := range args {
		word := plain(arg)
		if len(names) > 0 && strings.Contains(word, "=") {
			continue
		}
		names = append(names, path.Base(word))
		if !slices.Contains([]string{"exec", "command", "env", "nice", "nohup", "time"}, path.Base(word)) {
			break
		}
	}
	return names
}

// plainWords returns the words that may name a file, each once.
func plainWords(files ...*syntax.File) []string {
	var words []string
	seen := map[string]bool{"": true}
	add := func(word *syntax.Word) {
		text := plain(word)
		_, value, _ := strings.Cut(text, "=") // --model=m.bin
		for _, text := range []string{text, value} {
			if !seen[text] && !strings.HasPrefix(text, "-") {
				seen[text] = true
				words = append(words, text)
			}
		}
	}
	for ; len(files) > 0; files = files[1:] {
		for node := range syntax.Preorder(files[0]) {
			switch node := node.(type) {
			case *syntax.CallExpr:
				for _, arg := range node.Args {
					add(arg)
				}
				if inner := innerScript(node.Args); inner != nil {
					files = append(files, inner)
				}
			case *syntax.WordIter:
				for _, item := range node.Items {
					add(item)
				}
			case *syntax.Assign:
				if node.Value != nil {
					add(node.Value)
				}
			case *syntax.Redirect:
				if !slices.Contains([]syntax.RedirOperator{syntax.Hdoc, syntax.DashHdoc, syntax.DplIn, syntax.DplOut}, node.Op) {
					add(node.Word)
				}
			}
		}
	}
	return words
}

// innerScript returns what bash -c or sh -c is given, or nil.
func innerScript(args []*syntax.Word) *syntax.File {
	if !slices.Contains([]string{"sh", "bash", "dash"}, path.Base(nameOf(args))) {
		return nil
	}
	for i, arg := range args[:len(args)-1] {
		if option := arg.Lit(); strings.HasPrefix(option, "-") && strings.HasSuffix(option, "c") {
			if file, err := parseAs(syntax.LangBash, plain(args[i+1])); err == nil {
				return file
			}
		}
	}
	return nil
}
