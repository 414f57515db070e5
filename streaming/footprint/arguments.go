package footprint

import (
	"path"
	"slices"
	"strings"
)

// runBy returns the words of a simple command that are surely run: its program, and
// an interpreter's script. Any other argument may be data, which any stage may read.
func runBy(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	run, rest := []string{args[0]}, args[1:]
	switch name := strings.TrimRight(path.Base(args[0]), "0123456789."); name {
	case "exec", "command", "env", "nice", "nohup", "time":
		for len(rest) > 0 && strings.Contains(rest[0], "=") {
			rest = rest[1:]
		}
		return append(run, runBy(rest)...)
	case "python", "pypy":
		return append(run, scriptAfter(rest, "bBEIOqsSu")...)
	case "sh", "bash", "dash", "ksh", "zsh":
		return append(run, scriptAfter(rest, "eux")...)
	case "perl", "ruby":
		return append(run, scriptAfter(rest, "alnpw")...)
	case "node", "php", "lua", "luajit", "julia", "Rscript", "tclsh", "source":
		return append(run, scriptAfter(rest, "")...)
	case "awk", "gawk", "mawk", "nawk", "sed", "jq":
		return append(run, valuesOf(rest, "-f")...)
	case "java":
		return append(run, valuesOf(rest, "-jar")...)
	case "go", "uv", "deno", "bun":
		if len(rest) > 0 && rest[0] == "run" {
			return append(run, scriptAfter(rest[1:], "")...)
		}
	}
	if args[0] == "." {
		return scriptAfter(rest, "")
	}
	return run
}

// scriptAfter returns the first operand, if only some switches precede it. Another
// option may bring the code itself, and make data of the operand.
func scriptAfter(args []string, switches string) []string {
	for _, arg := range args {
		letters, isOption := strings.CutPrefix(arg, "-")
		if !isOption {
			return []string{arg}
		}
		if letters == "" || strings.Trim(letters, switches) != "" {
			break
		}
	}
	return nil
}

func valuesOf(args []string, option string) (values []string) {
	for i := 1; i < len(args); i++ {
		if args[i-1] == option {
			values = append(values, args[i])
		}
	}
	return values
}

// isUnread reports whether an argument of a simple command is surely no folder to be
// read, however much it looks like one: `awk /usr/`, or `sort -T /tmp`.
func isUnread(args []string, at int) bool {
	if at == 0 {
		return false
	}
	switch path.Base(args[0]) {
	case "mktemp", "tr":
		return true
	case "sort":
		return args[at-1] == "-T" || strings.HasPrefix(args[at], "--temporary-directory=")
	case "awk", "gawk", "mawk", "nawk", "sed", "grep", "egrep", "fgrep":
		// The first operand is the program or the pattern, unless an option gives that.
		givesPattern := func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, "ef") }
		isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
		return args[at-1] == "-e" || slices.IndexFunc(args[1:], isOperand) == at-1 && !slices.ContainsFunc(args[1:], givesPattern)
	}
	return false
}
