// Package termtest gives tests a real pseudo-terminal.
package termtest

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Open returns both ends of a new terminal.
func Open(width, height uint16) (master, slave *os.File, err error) {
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

// Shown returns what a terminal of that size shows after write.
func Shown(t *testing.T, width, height uint16, write func(io.Writer)) string {
	t.Helper()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	master, slave, err := Open(width, height)
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	go func() {
		defer slave.Close()
		write(slave)
	}()
	output, _ := io.ReadAll(master) // It ends with EIO.
	return Replay(string(output))
}

var terminalToken = regexp.MustCompile(`(?s)\x1b\[(\d*)([AJKm])|.`)

// Replay plays the few escape sequences that we send. Any other stays in the text.
func Replay(output string) string {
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
