package kept

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"gomr/conf"
)

// commandText is what the commands of a stage say.
type commandText struct {
	// text is the commands as they were written, and values those of the declared variables.
	text, values []byte
	// words may name files that are read. A * stands for what is known only as they run.
	words []string
	// programs are the names of those that the commands start.
	programs []string
}

func readCommands(step *conf.Step, stages []*conf.Stage) *commandText {
	c := &commandText{}
	declared := map[string]string{}
	for _, variable := range slices.Concat(step.Env, step.ForcedEnv) {
		name, value, _ := strings.Cut(variable, "=")
		declared[name] = value
		c.values = append(append(c.values, value...), '\n')
	}
	for _, stage := range stages {
		if stage.Script == nil {
			c.text = append(c.text, strings.Join(stage.Argv, " ")+"\n"...)
			c.addWords(stage.Argv...)
			continue
		}
		for _, part := range stage.Script.Parts {
			c.programs = append(c.programs, part.Program)
		}
		for _, script := range []string{stage.Script.Setup, stage.Script.Text} {
			c.text = append(c.text, script+"\n"...)
			c.addWords(wordsOf(script, declared)...)
		}
	}
	return c
}

func (c *commandText) addWords(words ...string) {
	for _, word := range words {
		c.words = append(c.words, path.Clean(word))
		if _, value, isSetting := strings.Cut(word, "="); isSetting {
			c.words = append(c.words, path.Clean(value))
		}
	}
}

// wordsOf returns a shell script's words, but for the files that it redirects output to.
func wordsOf(script string, declared map[string]string) []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return strings.Fields(script)
	}
	var words []string
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			return !strings.HasPrefix(node.Op.String(), ">")
		case *syntax.Word:
			// A word that is wholly unknown says nothing, but a lone * names everything.
			if word := spell(node.Parts, declared); strings.Trim(word, "*") != "" || node.Lit() != "" {
				words = append(words, word)
			}
		}
		return true
	})
	return words
}

func spell(parts []syntax.WordPart, declared map[string]string) string {
	var word strings.Builder
	for _, part := range parts {
		text := "*"
		switch part := part.(type) {
		case *syntax.Lit:
			text = strings.ReplaceAll(part.Value, `\ `, " ")
		case *syntax.SglQuoted:
			text = part.Value
		case *syntax.DblQuoted:
			text = spell(part.Parts, declared)
		case *syntax.ParamExp:
			if part.Param != nil && declared[part.Param.Value] != "" {
				text = declared[part.Param.Value]
			}
		}
		word.WriteString(text)
	}
	return word.String()
}

// addNames adds the places in a task's folder that the commands name exactly.
func (c *commandText) addNames(named map[string]bool, searchPaths []string) {
	for _, word := range c.words {
		named[word] = true
		for _, searched := range searchPaths {
			if folder, isPath := strings.CutPrefix(searched, "PATH="); isPath {
				named[path.Join(folder, word)] = true
			}
		}
	}
}

// outsideFiles returns the files that the commands name by absolute paths, and
// their programs in or beside what they name so: a setup may put those on PATH.
func (c *commandText) outsideFiles() []string {
	var paths []string
	for _, word := range c.words {
		// What these lead to depends on who asks.
		if !path.IsAbs(word) || strings.HasPrefix(word, "/dev/") || strings.HasPrefix(word, "/proc/") {
			continue
		}
		paths = append(paths, word)
		for folder := range strings.SplitSeq(word, ":") {
			for _, program := range c.programs {
				paths = append(paths, path.Join(folder, program), path.Join(folder, "..", program))
			}
		}
	}
	return slices.DeleteFunc(paths, func(file string) bool {
		info, err := os.Stat(file)
		return !path.IsAbs(file) || err != nil || !info.Mode().IsRegular()
	})
}

// mayName reports whether the commands may mean a shipped file: by its name, by
// a folder that holds it, or by a pattern.
func (c *commandText) mayName(name string) bool {
	if mentions(c.text, name, true) || mentions(c.values, name, false) {
		return true
	}
	for ; name != "."; name = path.Dir(name) {
		for _, word := range c.words {
			if matches, _ := path.Match(word, name); matches || word == name {
				return true
			}
		}
	}
	return false
}

// mentioned returns those of names that the content of a file mentions.
func mentioned(file string, content []byte, names []string) []string {
	isCode := !isBinary(content)
	switch strings.ToLower(path.Ext(file)) {
	case ".md", ".rst":
		return nil // it describes the programs to people
	case ".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".log":
		isCode = false
	}
	var found []string
	for _, name := range names {
		// Few files pass the first test, and so few are copied for the second.
		if mentions(content, name, isCode) && (!isCode || mentions(withoutComments(content), name, true)) {
			found = append(found, name)
		}
	}
	return found
}

func isBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }

// withoutComments drops the lines that start with # or // and a space. Without
// the space such a line may be an instruction.
func withoutComments(code []byte) []byte {
	var rest []byte
	for line := range bytes.Lines(code) {
		if text := bytes.TrimSpace(line); !bytes.HasPrefix(text, []byte("# ")) && !bytes.HasPrefix(text, []byte("// ")) {
			rest = append(rest, line...)
		}
	}
	return rest
}

// mentions reports whether text holds a file's base name or a pattern for its
// extension. Code may also name it as a module, without the extension.
func mentions(text []byte, name string, isCode bool) bool {
	base, extension := path.Base(name), path.Ext(name)
	stem := strings.TrimSuffix(base, extension)
	switch {
	case bytes.Contains(text, []byte(base)):
		return true
	case !isCode || extension == "" || stem == "":
		return false
	case bytes.Contains(text, []byte("*"+extension)):
		return true
	case extension == ".sh" || extension == ".awk" || extension == ".sed":
		// These have no modules, so only a string can name one.
		return bytes.Contains(text, []byte(stem+`"`)) || bytes.Contains(text, []byte(stem+"'"))
	default:
		return hasModule(text, stem)
	}
}

// hasModule reports whether a word is in code other than as a call, or before a
// dot. Whatever is used in those ways was imported somewhere else in the code.
func hasModule(code []byte, word string) bool {
	inWord := func(c byte) bool { return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
	for from := 0; ; {
		at := bytes.Index(code[from:], []byte(word))
		if at < 0 {
			return false
		}
		start, end := from+at, from+at+len(word)
		if (start == 0 || !inWord(code[start-1])) && (end == len(code) || !inWord(code[end]) && code[end] != '(' && code[end] != '.') {
			return true
		}
		from = start + 1
	}
}
