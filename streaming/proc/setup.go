package proc

import (
	"context"
	"io"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"gomr/conf/shell"
)

// AfterSetup is how a setup leaves the shell for its command.
type AfterSetup struct {
	// shell has the folder and the PATH. It is nil if the shell did not tell them.
	shell *Command
	// defined lists the names that have become functions or aliases.
	defined []string
}

// RunSetup runs the setup of spec's Script with no input and without its command.
// Its errors are those of [Start] and [Process.Read]. The result can check each
// of commands, which have that same setup.
func RunSetup(ctx context.Context, spec Spec, commands []Command) (*AfterSetup, error) {
	script := spec.Argv[len(spec.Argv)-1]
	end := setupEnd(script)
	if end < 0 { // it holds only comments
		return &AfterSetup{}, nil
	}
	var names []string
	probe := `printf '%s\0' "$(pwd)" "${PATH-}"`
	for _, command := range commands {
		for _, name := range shell.Certain(command.Script.Text, "") {
			names = append(names, name)
			probe += ` "$(command -v ` + shellescape.Quote(name) + ` || :)"`
		}
	}
	spec.Argv = append(slices.Clone(spec.Argv[:len(spec.Argv)-1]), script[:end]+probe)
	spec.Stdin = func() ([]byte, error) { return nil, io.EOF }
	process, err := Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer process.Close()
	const maxAnswer = 1 << 20
	answer, err := io.ReadAll(io.LimitReader(process, maxAnswer))
	if err != nil {
		return nil, err
	}
	fields := strings.Split(string(answer), "\x00")
	if len(fields) < 3+len(names) {
		return &AfterSetup{}, nil
	}
	after := &AfterSetup{shell: &Command{Dir: fields[0], Env: []string{"PATH=" + fields[1]}}}
	for i, name := range names {
		if found := fields[2+i]; found == name && !strings.Contains(name, "/") || strings.HasPrefix(found, "alias ") {
			after.defined = append(after.defined, name)
		}
	}
	return after, nil
}

// setupEnd returns where a script goes on after its setup has written "0 0", or -1.
func setupEnd(script string) int {
	_, rest, reports := strings.Cut(script, "; echo 0 0 >&")
	_, rest, ends := strings.Cut(rest, "; ")
	if !reports || !ends {
		return -1
	}
	return len(script) - len(rest)
}

// Check returns a [*StartError] if a program that the command is sure to need,
// or its interpreter, cannot start after the setup.
func (a *AfterSetup) Check(command *Command) error {
	if a.shell == nil {
		return nil
	}
	for _, name := range shell.Certain(command.Script.Text, "") {
		if !slices.Contains(a.defined, name) {
			if fault := a.shell.checkPart(name); fault != nil {
				return fault
			}
		}
	}
	return nil
}
