package shell

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Split returns the words of one simple command, as sh would unquote them. It
// refuses all that would need a shell, since none will run them.
func Split(command string) ([]string, error) {
	const useShell = "no shell reads the command; put that in single quotes, or write sh -c '...'"
	source, err := parse(command, false)
	if err != nil {
		return nil, err
	}
	statements := source.file.Stmts
	if len(statements) == 0 {
		return nil, nil
	}
	only := statements[0]
	call, isCall := only.Cmd.(*syntax.CallExpr)
	if len(statements) > 1 || !isCall || len(call.Assigns)+len(only.Redirs) > 0 || only.Background || only.Negated {
		return nil, errors.New("it is more than a program and its arguments, and no shell reads it; write sh -c '...', or env NAME=VALUE in front")
	}
	var words []string
	for _, arg := range call.Args {
		word, typed := plain(arg), source.text[arg.Pos().Offset():arg.End().Offset()]
		if word == "" && strings.Trim(typed, `'"`) != "" {
			return nil, fmt.Errorf("%.100q is not expanded, as %s", typed, useShell)
		}
		words = append(words, word)
	}
	return words, nil
}
