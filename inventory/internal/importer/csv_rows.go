package importer

import (
	"iter"
	"regexp"
	"strings"
)

// row is one record of a spreadsheet, which may span lines.
type row struct {
	line  int
	cells []string
	// unclosed is true if a quoted cell has no end.
	unclosed bool
}

// rows splits text at a separator. encoding/csv is not used because it either
// refuses padding around quotes and the inch mark in 3.5" or, told to be lazy,
// lets a stray quote swallow the rows below it without a word.
func rows(text string, separator byte) iter.Seq[row] {
	return func(yield func(row) bool) {
		for line := 1; text != ""; {
			r, start := row{line: line}, text
			for more := true; more; {
				var cell string
				var closed bool
				cell, text, closed = cutCell(text, separator)
				// One cell too many is enough to refuse the row.
				r.unclosed = r.unclosed || !closed
				if len(r.cells) <= maxColumns {
					r.cells = append(r.cells, strings.TrimSpace(cell))
				}
				more = text != "" && text[0] == separator
				text = text[min(1, len(text)):]
			}
			line += strings.Count(start[:len(start)-len(text)], "\n")
			if !yield(r) {
				return
			}
		}
	}
}

// cutCell leaves the separator or line end at the start of rest.
func cutCell(text string, separator byte) (cell, rest string, closed bool) {
	padding, ends := " \t", string([]byte{separator, '\n'})
	if separator == '\t' {
		padding = " "
	}
	body, quoted := strings.CutPrefix(strings.TrimLeft(text, padding), `"`)
	for i := 0; quoted && i < len(body); i++ {
		if strings.HasPrefix(body[i:], `""`) {
			i++
		} else if body[i] == '"' {
			rest = strings.TrimLeft(body[i+1:], padding)
			if rest == "" || strings.IndexByte(ends, rest[0]) >= 0 {
				return strings.ReplaceAll(body[:i], `""`, `"`), rest, true
			}
			// A cell that only starts with a quotation is whole if that is on one line.
			quoted = strings.Contains(body[:i], "\n")
			break
		}
	}
	end := strings.IndexAny(text, ends)
	if end < 0 {
		end = len(text)
	}
	return text[:end], text[end:], !quoted
}

var (
	// These are how people stop a spreadsheet from taking text for a number.
	textGuard   = regexp.MustCompile(`^="(.*)"$|^'(.*?)'?$`)
	placeholder = regexp.MustCompile(`(?i)^(:?-+:?|\?+|#?n/a|none|null|nan|tbd|todo|unknown)$`)
)

// content returns what a cell means, which is nothing for "n/a" and the like.
func content(cell string) string {
	if cell == "" {
		return ""
	}
	cell = strings.TrimSpace(textGuard.ReplaceAllString(cell, "$1$2"))
	if placeholder.MatchString(cell) {
		return ""
	}
	return cell
}
