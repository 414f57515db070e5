package output

import (
	"crypto/sha256"
	"fmt"
	"unicode"
	"unicode/utf8"
)

const (
	// maxFolderName is the longest name, in bytes, that common file systems take.
	maxFolderName = 255
	// shortenedName is about how much of a longer one is kept.
	shortenedName = 100
)

// appendFolder appends the name of a value's subfolder, which is visible, one
// element of a path, and no other value's.
//
// It is the value, with %XX for each byte of / \ %, of what is not printable
// UTF-8, and of a leading dot or underscore. Two more forms start with a % that
// no byte can give: the empty value is "%empty", and a name that would be too
// long is its start, "%~" and the value's SHA-256.
func appendFolder(name, value []byte) []byte {
	if len(value) == 0 {
		return append(name, "%empty"...)
	}
	const hex = "0123456789ABCDEF"
	start, short := len(name), len(name)
	for i := 0; i < len(value); {
		r, size := utf8.DecodeRune(value[i:])
		hides := i == 0 && (r == '.' || r == '_')
		if hides || r == '/' || r == '\\' || r == '%' || r == utf8.RuneError || !unicode.IsPrint(r) {
			for _, b := range value[i : i+size] {
				name = append(name, '%', hex[b>>4], hex[b&15])
			}
		} else {
			name = append(name, value[i:i+size]...)
		}
		switch i += size; {
		case len(name)-start <= shortenedName:
			short = len(name)
		case len(name)-start > maxFolderName:
			return fmt.Appendf(name[:short], "%%~%x", sha256.Sum256(value))
		}
	}
	return name
}
