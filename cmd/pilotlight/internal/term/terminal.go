// Package term draws tables and progress, on a terminal or as plain lines, and asks questions.
package term

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Printable replaces control characters, so that text from a machine cannot send escape sequences to the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Linef prints one line, made [Printable].
func Linef(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, Printable(fmt.Sprintf(format, args...)))
}

// Style is the parameter of an SGR escape sequence. The empty one is plain.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

func (s Style) apply(text string) string {
	if s == "" || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// A Screen is the end of a terminal's output, which can be drawn again and again.
type Screen struct {
	file  *os.File
	drawn []string
}

// ScreenOf returns nil unless out is a terminal that knows escape sequences.
func ScreenOf(out io.Writer) *Screen {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Screen{file: file}
}

// Size returns the columns and lines of the terminal, or 80 by 24 if it has no size.
func (s *Screen) Size() (width, height int) {
	width, height, err := term.GetSize(int(s.file.Fd()))
	if err != nil || width < 2 || height < 2 { // A serial console has no size.
		return 80, 24
	}
	return width, height
}

// Draw replaces what it drew last. It cuts the table to fit, since the cursor
// could not find its way back over a line that has wrapped or scrolled away.
func (s *Screen) Draw(fill func(*Table)) {
	width, height := s.Size()
	t := NewTable(s.file)
	t.maxWidth = width - 1
	fill(t)
	lines := t.lines()
	lines = lines[:min(len(lines), height-1)]
	if slices.Equal(lines, s.drawn) {
		return
	}

	var frame strings.Builder
	if len(s.drawn) > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA", len(s.drawn))
	}
	for _, line := range lines {
		frame.WriteString(line + "\x1b[K\n")
	}
	fmt.Fprint(s.file, frame.String(), "\x1b[J")
	s.drawn = lines
}
