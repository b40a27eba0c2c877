package support

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// prefixBytes is how much of a secret it is looked up by. A shorter one is masked only where it is a whole word.
	prefixBytes = 8
	// maxKeyLines ends a private key whose last line is missing. One of 8192 bits has 100.
	maxKeyLines = 200
)

// A scrubber masks the secrets that it has been given, and whatever has the shape of one.
// Once they are all added, it is safe for concurrent use.
type scrubber struct {
	// byPrefix has the known secrets by their first prefixBytes, or by all of a shorter one.
	byPrefix map[string][]string
	// lengths has, for two first bytes, a bit for each length of a key of byPrefix. It spares most look-ups.
	lengths [1 << 16]uint8
	added   map[string]bool
	// skippedTexts counts the rack's texts that were too long to be added.
	skippedTexts int
}

func newScrubber() *scrubber {
	return &scrubber{byPrefix: map[string][]string{}, added: map[string]bool{}}
}

// add takes a secret, with the spellings that it has in URLs, JSON, Go's quotes, shells and units.
func (s *scrubber) add(secret string) {
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		userinfo := url.User(line).String()
		for _, spelling := range []string{
			line, userinfo, url.QueryEscape(line), url.PathEscape(line), strings.ReplaceAll(url.QueryEscape(line), "+", "%20"),
			strings.ReplaceAll(line, "'", `'\''`), strings.ReplaceAll(line, "%", "%%"), strings.ReplaceAll(userinfo, "%", "%%"),
		} {
			s.addQuoted(spelling)
		}
	}
}

// addQuoted takes a text as it is, and as it is within one or two pairs of quotes.
func (s *scrubber) addQuoted(text string) {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON, _ := json.Marshal(text)
	for _, once := range []string{text, inner(strconv.Quote(text)), inner(strconv.QuoteToASCII(text)), inner(string(asJSON))} {
		s.addExact(once)
		s.addExact(inner(strconv.Quote(once)))
	}
}

func (s *scrubber) addExact(text string) {
	if len(text) < 2 || s.added[text] {
		return
	}
	prefix := text[:min(len(text), prefixBytes)]
	s.added[text], s.byPrefix[prefix] = true, append(s.byPrefix[prefix], text)
	s.lengths[firstTwo(text)] |= 1 << (len(prefix) - 1)
}

func firstTwo(text string) int { return int(text[0])<<8 | int(text[1]) }

// A span is the bytes of a line from start up to end.
type span struct{ start, end int }

// text returns the text with each secret masked. It needs whole lines.
func (s *scrubber) text(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	// keyLines counts down while the last word of a line may be a part of a key.
	keyLines := 0
	for line := range strings.Lines(text) {
		spans := slices.Concat(s.find(line), s.findInBase64(line))
		if keyLines > 0 {
			keyLines--
			spans = append(spans, matches(lastWord, line)...)
		}
		if at := strings.LastIndex(line, "PRIVATE KEY"); at >= 0 {
			keyLines = 0
			if strings.LastIndex(line[:at], "-----BEGIN") > strings.LastIndex(line[:at], "-----END") {
				keyLines = maxKeyLines
			}
		} else if strings.HasSuffix(line, "certificate key:\n") { // kubeadm prints it on the next line.
			keyLines = max(keyLines, 1)
		}
		writeMasked(&out, line, spans)
	}
	return out.String()
}

// writeMasked joins spans that overlap, so that masking one secret leaves no part of another.
func writeMasked(out *strings.Builder, line string, spans []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	done := 0
	for i, secret := range spans {
		if i == 0 || secret.start > done {
			out.WriteString(line[done:secret.start])
			out.WriteString(inventory.Masked)
		}
		done = max(done, secret.end)
	}
	out.WriteString(line[done:])
}

// json scrubs each string of a valid document by itself, so that the document stays valid.
func (s *scrubber) json(document []byte) []byte {
	var out bytes.Buffer
	for {
		start := bytes.IndexByte(document, '"')
		if start < 0 {
			return append(out.Bytes(), document...)
		}
		end := start + 1
		for ; document[end] != '"'; end++ {
			if document[end] == '\\' {
				end++
			}
		}
		literal, text := document[start:end+1], string(document[start+1:end])
		if strings.Contains(text, `\`) {
			_ = json.Unmarshal(literal, &text)
		}
		if scrubbed := s.text(text); scrubbed != text {
			literal, _ = json.Marshal(scrubbed)
		}
		out.Write(document[:start])
		out.Write(literal)
		document = document[end+1:]
	}
}

func (s *scrubber) find(line string) []span { return append(s.findKnown(line), findShapes(line)...) }

func (s *scrubber) findKnown(line string) (spans []span) {
	for i := 0; i+1 < len(line); i++ {
		for n, lengths := 1, s.lengths[firstTwo(line[i:])]; lengths != 0 && i+n <= len(line); n, lengths = n+1, lengths>>1 {
			if lengths&1 == 0 {
				continue
			}
			for _, secret := range s.byPrefix[line[i:i+n]] {
				if strings.HasPrefix(line[i:], secret) && (n == prefixBytes || isWord(line, i, i+n)) {
					spans = append(spans, span{i, i + len(secret)})
				}
			}
		}
	}
	return spans
}

// isWord takes an escape before the word, such as \n or %3A, for a boundary.
func isWord(line string, start, end int) bool {
	begins := start == 0 || !isAlphanumeric(line[start-1]) || start >= 2 && line[start-2] == '\\' || start >= 3 && line[start-3] == '%'
	return begins && (end == len(line) || !isAlphanumeric(line[end]))
}

var fromURLAlphabet = strings.NewReplacer("-", "+", "_", "/")

// findInBase64 returns each run of base64 that encodes a secret. Other text may be joined to its start, so every alignment is tried.
func (s *scrubber) findInBase64(line string) (spans []span) {
	for run := range runs(line, prefixBytes, func(c byte) bool { return isBase64(c) || c == '-' || c == '_' }) {
		encoded := line[run.start:run.end]
		if count(encoded, isUpper) == 0 { // Names, paths and digests. Text in base64 has capitals.
			continue
		}
		encoded = fromURLAlphabet.Replace(encoded)
		for skip := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(encoded[skip:]) // It returns all before a stray last character.
			if len(s.find(string(decoded))) > 0 {
				spans = append(spans, run)
			}
		}
	}
	return spans
}

var lastWord = regexp.MustCompile(`(?:^|\s)([A-Za-z0-9+/=]+)\s*$`)
