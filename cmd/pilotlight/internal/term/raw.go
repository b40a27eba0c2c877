package term

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// Raw has a terminal pass on every key unseen, until restore is called. It leaves any other input alone.
func Raw(in io.Reader) (restore func(), isTerminal bool, err error) {
	file, ok := in.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return func() {}, false, nil
	}
	before, err := term.MakeRaw(int(file.Fd()))
	return func() { _ = term.Restore(int(file.Fd()), before) }, true, err
}

// Reset undoes what a firmware's menu leaves behind on a terminal: colours, a hidden cursor, no wrapping and line-drawing characters.
func Reset(out io.Writer) {
	if ScreenOf(out) != nil {
		fmt.Fprint(out, "\x1b[0m\x1b[?25h\x1b[?7h\x1b(B\x0f\n")
	}
}
