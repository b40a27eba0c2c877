package support

import (
	"iter"
	"regexp"
	"strings"
)

// These are the secrets that the daemon does not keep, keeps only as a hash, or no longer has.

const (
	// randomTextLength is that of crypto/rand.Text, which makes API tokens and tickets.
	randomTextLength = 26
	// minKeyLine is a little less than a line of PEM.
	minKeyLine = 60
)

// A shape's pattern has the secret as its first group. It is tried only on lines that have the hint in any case, since patterns are slow.
var shapes = []struct {
	hint    string
	pattern *regexp.Regexp
}{
	{"@", loginInURL},
	{"?", regexp.MustCompile(`(?i)[?&][\w-]*(?:token|key|secret|sig|signature|credential)=([^\s"&\\]+)`)},
	{"private key", regexp.MustCompile(`-----BEGIN[A-Z ]* PRIVATE KEY[A-Z ]*-----(.+?)(?:-----END|\n|$)`)},
	{"$", regexp.MustCompile(`(\$(?:[1567y]|2[abxy]?|gy|apr1|argon2\w+)\$[\w./$=,+]{8,})`)},
	{"eyj", regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`)},
	{"data:", regexp.MustCompile(`\bdata:(?:\w+/[\w.+-]+)?(?:;[\w=-]+)*,([^\s"]+)`)},
	{"authorization", regexp.MustCompile(`(?i)authorization\W{1,8}(?:basic|bearer) ([^\s"\\]+)`)},
	{"pass", regexp.MustCompile(`(?i)(?:pass(?:word|phrase)\\*"?(?:=|: ?)|--password |auth_pass )` + value)},
	{"token-secret", regexp.MustCompile(`token-secret\\*"?(?:=|: ?)` + value)},
	{"certificate", regexp.MustCompile(`(?i)certificate[ -]?key\W{1,6}([0-9a-f]{64})`)},
}

// value matches a word, or a text in quotes.
const value = `("(?:[^"\\\n]|\\.)+"|'[^'\n]+'|\S+)`

func findShapes(line string) (spans []span) {
	lower := strings.ToLower(line)
	for _, shape := range shapes {
		if strings.Contains(lower, shape.hint) {
			spans = append(spans, matches(shape.pattern, line)...)
		}
	}
	for run := range runs(line, randomTextLength, func(c byte) bool { return isUpper(c) || '2' <= c && c <= '7' }) {
		spans = append(spans, run)
	}
	// A line of a key whose first line was cut off. A path or a digest has too few capitals.
	for run := range runs(line, minKeyLine, isBase64) {
		if 6*count(line[run.start:run.end], isUpper) >= run.end-run.start {
			spans = append(spans, run)
		}
	}
	return append(spans, findBootstrapTokens(line)...)
}

// findBootstrapTokens masks the 16 characters after the dot. The six before it are a public ID.
func findBootstrapTokens(line string) (spans []span) {
	const idLength, secretLength = 6, 16
	inToken := func(c byte) bool { return isAlphanumeric(c) && !isUpper(c) }
	for run := range runs(line, secretLength, inToken) {
		dot := run.start - 1
		if run.end-run.start == secretLength && dot >= idLength && line[dot] == '.' &&
			count(line[dot-idLength:dot], inToken) == idLength && isWord(line, dot-idLength, run.end) {
			spans = append(spans, run)
		}
	}
	return spans
}

func matches(pattern *regexp.Regexp, line string) (spans []span) {
	for _, at := range pattern.FindAllStringSubmatchIndex(line, -1) {
		spans = append(spans, span{at[2], at[3]})
	}
	return spans
}

// runs yields each stretch of at least minLength bytes of a class.
func runs(line string, minLength int, inClass func(byte) bool) iter.Seq[span] {
	return func(yield func(span) bool) {
		for start, i := 0, 0; i <= len(line); i++ {
			if i < len(line) && inClass(line[i]) {
				continue
			}
			if i-start >= minLength && !yield(span{start, i}) {
				return
			}
			start = i + 1
		}
	}
}

func count(text string, inClass func(byte) bool) (n int) {
	for i := range len(text) {
		if inClass(text[i]) {
			n++
		}
	}
	return n
}

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isUpper(c) || isDigit(c) || 'a' <= c && c <= 'z' }
func isBase64(c byte) bool       { return isAlphanumeric(c) || c == '+' || c == '/' }
