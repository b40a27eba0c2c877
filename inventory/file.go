package inventory

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// File is a file that travels inside the rack: a snippet, or something that a snippet includes.
type File struct {
	// At most one of Text and Base64 is set.
	Text       string `json:"text,omitempty" text:"verbatim"`
	Base64     []byte `json:"base64,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	// Link is the target of a symbolic link in a tree.
	Link string `json:"link,omitempty" text:"verbatim"`
}

// Content returns the file's bytes.
func (f File) Content() []byte { return append([]byte(f.Text), f.Base64...) }

// WithContent keeps text readable in an export, where YAML can carry it unchanged.
func (f File) WithContent(content []byte) File {
	awkward := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }
	if text := string(content); utf8.ValidString(text) && !strings.ContainsFunc(text, awkward) {
		f.Text, f.Base64 = text, nil
	} else {
		f.Text, f.Base64 = "", content
	}
	return f
}
