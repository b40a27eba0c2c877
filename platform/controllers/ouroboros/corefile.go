package ouroboros

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

const (
	beginMarker = "# === BEGIN ouroboros (do not edit by hand) ==="
	endMarker   = "# === END ouroboros ==="
)

// corefile is a Corefile's lines, each with its ending.
type corefile []string

// withBlock returns a Corefile with rules as its marked block, or with no block if there are none.
func withBlock(text string, rules []string) (string, error) {
	lines := corefile(slices.Collect(strings.Lines(text)))
	begin, end, intact := lines.block()
	if !intact { // An edit has lost a marker, or kubeadm's migration has dropped every comment.
		lines = slices.DeleteFunc(lines, ourLine.MatchString)
	}
	if len(rules) == 0 {
		return strings.Join(slices.Delete(lines, begin, end), ""), nil
	}
	model := begin
	if begin == end {
		closing, err := lines.endOfServer()
		if err != nil {
			return "", err
		}
		begin, end, model = closing, closing, closing-1
	}
	indent := lines[model][:len(lines[model])-len(strings.TrimLeft(lines[model], " \t"))]
	ending := lines[model][len(strings.TrimRight(lines[model], "\r\n")):]
	block := slices.Concat([]string{beginMarker}, rules, []string{endMarker})
	for i := range block {
		block[i] = indent + block[i] + ending
	}
	return strings.Join(slices.Replace(lines, begin, end, block...), ""), nil
}

var ourLine = regexp.MustCompile(`^\s*(# === (BEGIN|END) ouroboros |rewrite name .* ` + proxyName + `\.\S+\.svc\.)`)

// block returns the range of the marked lines, which is empty unless there is one BEGIN and one END.
func (c corefile) block() (begin, end int, intact bool) {
	var markers string
	for i, line := range c {
		switch strings.TrimSpace(line) {
		case beginMarker:
			begin, markers = i, markers+"("
		case endMarker:
			end, markers = i+1, markers+")"
		}
	}
	if markers != "()" {
		return 0, 0, false
	}
	return begin, end, true
}

var (
	// token splits as CoreDNS does: at spaces, but not within quotes or comments.
	token      = regexp.MustCompile(`#.*|"(?:[^"\\]|\\[\s\S])*"|[^\s#]+`)
	rootServer = []string{".:53", ".", "dns://.:53", "dns://."}
)

// endOfServer returns the line that closes the first server for all names on port 53.
func (c corefile) endOfServer() (int, error) {
	text := strings.Join(c, "")
	depth, found := 0, false
	for _, at := range token.FindAllStringIndex(text, -1) {
		switch word := text[at[0]:at[1]]; {
		case word == "{":
			depth++
		case word == "}" && depth == 1 && found:
			before := text[:at[0]]
			if strings.TrimSpace(before[strings.LastIndex(before, "\n")+1:]) != "" {
				return 0, errors.New("the brace that closes the .:53 server is not at the start of a line")
			}
			return strings.Count(before, "\n"), nil
		case word == "}":
			depth--
		case depth == 0 && slices.Contains(rootServer, strings.TrimSuffix(word, ",")):
			found = true
		}
	}
	return 0, errors.New("the Corefile has no .:53 server, or that server is not closed")
}

// reloads reports whether CoreDNS would notice a change by itself.
func reloads(text string) bool { return slices.Contains(token.FindAllString(text, -1), "reload") }
