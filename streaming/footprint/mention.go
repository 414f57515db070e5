package footprint

import (
	"bytes"
	"path"
	"strings"
)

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

// Mentioned returns those of names that the content of a file mentions.
func Mentioned(file string, content []byte, names []string) []string {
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

// mentions reports whether text holds a file's base name. Code may also name it by
// its folder, by a pattern for its extension, or as a module, without the extension.
func mentions(text []byte, name string, isCode bool) bool {
	base, extension := path.Base(name), path.Ext(name)
	stem := strings.TrimSuffix(base, extension)
	switch {
	case bytes.Contains(text, []byte(base)), isCode && hasFolder(text, path.Dir(name)):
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

// hasFolder reports whether code names a folder, or one above it, other than on the
// way to one certain file: `data/*`, `data/$name` and "data" do, and `data/b.txt` does not.
func hasFolder(code []byte, folder string) bool {
	for ; folder != "."; folder = path.Dir(folder) {
		for from := 0; ; {
			at := bytes.Index(code[from:], []byte(folder))
			if at < 0 {
				break
			}
			start := from + at
			from = start + len(folder)
			if start > 0 && inWord(code[start-1]) {
				continue
			}
			end := from
			for end < len(code) && (inWord(code[end]) || code[end] == '/' || code[end] == '.' || code[end] == '-') {
				end++
			}
			rest, goesOn := string(code[from:end]), end < len(code) && strings.IndexByte("*?[{$%", code[end]) >= 0
			if rest == "" || rest == "/" || rest[0] == '/' && goesOn {
				return true
			}
			from = end
		}
	}
	return false
}

func inWord(c byte) bool { return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// hasModule reports whether a word is in code other than as a call, or before a
// dot. Whatever is used in those ways was imported somewhere else in the code.
func hasModule(code []byte, word string) bool {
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
