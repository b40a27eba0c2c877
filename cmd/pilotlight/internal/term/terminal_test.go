package term

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

func openTerminal(width, height uint16) (master, slave *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	fd := int(master.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		err = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: height})
	}
	if err == nil {
		slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	return master, slave, err
}

// onTerminal returns what a terminal of that size shows after write.
func onTerminal(t *testing.T, width, height uint16, write func(io.Writer)) string {
	t.Helper()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	master, slave, err := openTerminal(width, height)
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	go func() {
		defer slave.Close()
		write(slave)
	}()
	output, _ := io.ReadAll(master) // It ends with EIO.
	return leftOnScreen(string(output))
}

var terminalToken = regexp.MustCompile(`(?s)\x1b\[(\d*)([AJKm])|.`)

// leftOnScreen plays the few escape sequences that we send. Any other stays in the text.
func leftOnScreen(output string) string {
	lines, y, x := [][]string{nil}, 0, 0
	for _, token := range terminalToken.FindAllStringSubmatch(output, -1) {
		switch count, _ := strconv.Atoi(token[1]); {
		case token[2] == "m":
		case token[2] == "A":
			y -= count
		case token[2] == "K":
			lines[y] = lines[y][:x]
		case token[2] == "J" && count == 0:
			lines = append(lines[:y], lines[y][:x])
		case token[0] == "\r":
			x = 0
		case token[0] == "\n":
			if y++; y == len(lines) {
				lines = append(lines, nil)
			}
		case x < len(lines[y]):
			lines[y][x], x = token[0], x+1
		default:
			lines[y], x = append(lines[y], token[0]), x+1
		}
	}
	var shown []string
	for _, line := range lines {
		shown = append(shown, strings.Join(line, ""))
	}
	return strings.Join(shown, "\n")
}

func TestTableAlignsColourAndWideText(t *testing.T) {
	var out bytes.Buffer
	table := NewTable(&out)
	table.Colour = true
	table.Row("磁盘", "ready", "x").Paint(1, Green)
	table.Row("a\tb", "new", "")
	table.Row("a line that stands apart")
	table.Row("k", "v")
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	const want = "磁盘   \x1b[32mready\x1b[0m   x\na b    new\na line that stands apart\nk   v\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestScreenReplacesWhatItDrewAndNeverWrapsOrScrolls(t *testing.T) {
	got := onTerminal(t, 12, 4, func(out io.Writer) {
		fmt.Fprintln(out, "$ prompt")
		s := ScreenOf(out)
		s.Draw(func(t *Table) {
			for range 9 {
				t.Row("first frame")
			}
		})
		s.Draw(func(t *Table) {
			t.Row("w1", "磁盘磁盘磁盘", "unseen")
			t.Row("2nd")
		})
	})
	if diff := cmp.Diff("$ prompt\nw1   磁盘…\n2nd\n", got); diff != "" {
		t.Error(diff)
	}
}
