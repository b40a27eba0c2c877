package inventory

import "strings"

// Snippet is a Butane or Ignition config: the path of a file, or the text itself.
type Snippet string

// Inline reports whether the snippet is the text itself.
func (s Snippet) Inline() bool {
	text := strings.TrimSpace(string(s))
	return strings.Contains(text, "\n") || strings.HasPrefix(text, "{")
}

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
