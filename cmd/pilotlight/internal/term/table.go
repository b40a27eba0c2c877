package term

import (
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/mitchellh/go-wordwrap"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	columnGap = 3
	// minWrapWidth is the narrowest column that is worth wrapping.
	minWrapWidth = 24
)

// A Table aligns rows by the room that they take on a terminal, which colour does
// not change. A row of one cell or none stands apart, and the columns start afresh.
type Table struct {
	// Wide is true if more columns are wanted.
	Wide bool
	// maxWidth, unless it is zero, is where lines are cut.
	maxWidth int
	// wrapWidth, unless it is zero or lines are cut, is where the last column wraps.
	wrapWidth int

	dest   io.Writer
	Colour bool
	Rows   []Row
	// Widths outlast a flush, so that later rows line up with earlier ones.
	Widths []int
}

// A Row is one line of a table.
type Row []cell

type cell struct {
	text  string
	style Style
}

// NewTable returns a table that [Table.Flush] writes to dest. On a terminal it has colour, and its last column wraps.
func NewTable(dest io.Writer) *Table {
	t := &Table{dest: dest}
	if screen := ScreenOf(dest); screen != nil {
		t.Colour = os.Getenv("NO_COLOR") == ""
		t.wrapWidth, _ = screen.Size()
	}
	return t
}

// Row adds a row, with one cell for each text.
func (t *Table) Row(texts ...string) Row {
	r := collect.Map(texts, func(text string) cell { return cell{text: Printable(text)} })
	t.Rows = append(t.Rows, r)
	return r
}

// Header adds a row in bold.
func (t *Table) Header(texts ...string) {
	r := t.Row(texts...)
	for column := range r {
		r.Paint(column, Bold)
	}
}

// Section starts other columns after an empty line, unless the number of rows to come is zero.
func (t *Table) Section(rows int, header ...string) {
	if rows > 0 {
		t.Row()
		t.Header(header...)
	}
}

// Paragraph adds text that is wrapped instead of cut.
func (t *Table) Paragraph(text string, s Style) {
	if text = Printable(text); t.maxWidth > 0 {
		text = wordwrap.WrapString(text, uint(t.maxWidth))
	}
	for line := range strings.SplitSeq(text, "\n") {
		t.Row(line).Paint(0, s)
	}
}

// Paint sets the style of one cell.
func (r Row) Paint(column int, s Style) { r[column].style = s }

// Flush writes the rows that have been added since the last flush.
func (t *Table) Flush() error {
	var text strings.Builder
	for _, line := range t.lines() {
		text.WriteString(line + "\n")
	}
	_, err := io.WriteString(t.dest, text.String())
	return err
}

// lines lays out the rows so far, and forgets them.
func (t *Table) lines() (lines []string) {
	for len(t.Rows) > 0 {
		end := slices.IndexFunc(t.Rows, func(r Row) bool { return len(r) < 2 })
		if end == 0 {
			end, t.Widths = 1, nil
		} else if end < 0 {
			end = len(t.Rows)
		}
		for _, r := range t.Rows[:end] {
			t.widen(r)
		}
		lines = append(lines, collect.Map(t.Rows[:end], t.line)...)
		t.Rows = t.Rows[end:]
	}
	return lines
}

// widen leaves out the last cell, which nothing follows.
func (t *Table) widen(r Row) {
	for i := range len(r) - 1 {
		if i == len(t.Widths) {
			t.Widths = append(t.Widths, 0)
		}
		t.Widths[i] = max(t.Widths[i], runewidth.StringWidth(r[i].text))
	}
}

func (t *Table) line(r Row) string {
	var line strings.Builder
	start, used := 0, 0
	for i, c := range r {
		if i > 0 {
			start += t.Widths[i-1] + columnGap
		}
		if t.maxWidth > 0 {
			if start >= t.maxWidth {
				break
			}
			c.text = runewidth.Truncate(c.text, t.maxWidth-start, "…")
		} else if i > 0 && i == len(r)-1 && t.wrapWidth-start >= minWrapWidth {
			wrapped := wordwrap.WrapString(c.text, uint(t.wrapWidth-start))
			c.text = strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", start))
		}
		if !t.Colour {
			c.style = ""
		}
		line.WriteString(strings.Repeat(" ", start-used) + c.style.apply(c.text))
		used = start + runewidth.StringWidth(c.text)
	}
	return strings.TrimRight(line.String(), " ")
}

// Age says how long ago t was, such as "5m", or returns "-" for the zero time.
func Age(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return duration.HumanDuration(max(0, time.Since(t))) // The daemon's clock may be ahead.
}

// When says how far off a moment is or, in a wide table, gives it in full.
func (t *Table) When(moment time.Time) string {
	switch {
	case moment.IsZero():
		return "-"
	case t.Wide:
		return moment.Local().Format(time.DateTime)
	case time.Until(moment) < 0:
		return Age(moment) + " ago"
	}
	return "in " + duration.HumanDuration(time.Until(moment))
}
