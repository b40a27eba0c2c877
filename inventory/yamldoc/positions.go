package yamldoc

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// source finds nodes in the text that they were parsed from. The parser says only where each starts.
type source struct {
	text       string
	lineStarts []int
}

var (
	lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	// properties are the anchor and the tag before a value.
	properties = regexp.MustCompile(`^(?:[&!][^\s,\]}]*(?:\s|#.*)*)*`)
	quoted     = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	flowEnd    = regexp.MustCompile(`^(?:[\s,]|#.*)*[\]}]`)
	blankLines = regexp.MustCompile(`^(?:[ \t\r]*\n)*`)
)

func newSource(text string) source {
	s := source{text, []int{0}}
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		s.lineStarts = append(s.lineStarts, at[1])
	}
	return s
}

func (s source) start(n *yaml.Node) int {
	if n.Line > len(s.lineStarts) {
		return len(s.text)
	}
	at := s.lineStarts[n.Line-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		at += size
	}
	return at
}

func (s source) past(pattern *regexp.Regexp, at int) int {
	return at + len(pattern.FindString(s.text[at:]))
}

func (s source) end(n *yaml.Node) int {
	if n.Kind == yaml.ScalarNode && n.Value == "" && n.Style == 0 && n.Anchor == "" {
		return s.start(n)
	}
	at := s.past(properties, s.start(n))
	switch {
	case n.Kind == yaml.AliasNode:
		return at + len("*") + len(n.Value)
	case isFlow(n) && len(n.Content) == 0:
		return s.past(flowEnd, at+1)
	case isFlow(n):
		return s.past(flowEnd, s.end(last(n)))
	case n.Kind != yaml.ScalarNode:
		return s.end(last(n))
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return s.past(quoted, at)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		at = s.nextLine(at+1) - 1
	}
	// Such a scalar differs from its text only in white space.
	for _, r := range n.Value {
		if !unicode.IsSpace(r) {
			at += max(strings.IndexRune(s.text[at:], r)+utf8.RuneLen(r), 0)
		}
	}
	if strings.HasSuffix(n.Value, "\n\n") {
		at = s.past(blankLines, at) - 1
	}
	return at
}

// nextLine returns the start of the line after the one that holds at.
func (s source) nextLine(at int) int {
	if i := strings.IndexByte(s.text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(s.text)
}

// indent returns that of the keys or dashes of a block.
func (s source) indent(block *yaml.Node) int {
	if block.Kind == yaml.MappingNode {
		return block.Content[0].Column - 1
	}
	dash := s.past(properties, s.start(block))
	return dash - strings.LastIndexByte(s.text[:dash], '\n') - 1
}

// below returns the start of the first line after n, and after the comments that are indented by more than indent.
func (s source) below(n *yaml.Node, indent int) int {
	at := s.nextLine(s.end(n))
	for {
		next := s.past(blankLines, at)
		content := strings.TrimLeft(s.text[next:], " ")
		if !strings.HasPrefix(content, "#") || len(s.text)-next-len(content) <= indent {
			return at
		}
		at = s.nextLine(next)
	}
}

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func last(n *yaml.Node) *yaml.Node { return n.Content[len(n.Content)-1] }
