package inventory

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Snippet is a Butane or Ignition config: the path of a file, or the text itself.
type Snippet string

// Inline reports whether the snippet is the text itself.
func (s Snippet) Inline() bool {
	text := strings.TrimSpace(string(s))
	return strings.Contains(text, "\n") || strings.HasPrefix(text, "{")
}

// Name returns what messages call the snippet: its path, or "inline".
func (s Snippet) Name() string {
	if s.Inline() {
		return "inline"
	}
	return string(s)
}

// SnippetDigests returns a digest of each snippet with all that it includes, as of when the rack was read.
func (r *Rack) SnippetDigests() map[Snippet]string { return r.digests }

// SetSnippetDigests gives a stored rack those that it was read with.
func (r *Rack) SetSnippetDigests(digests map[Snippet]string) { r.digests = digests }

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
