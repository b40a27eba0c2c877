package term

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Ask prints a prompt and returns the line that is typed, trimmed. The answer is empty if ctx ends first.
func Ask(ctx context.Context, in io.Reader, out io.Writer, prompt string) string {
	fmt.Fprint(out, Printable(prompt))
	line, _ := readUntilDone(ctx, func() ([]byte, error) { return bufio.NewReader(in).ReadBytes('\n') })
	if !strings.HasSuffix(line, "\n") {
		fmt.Fprintln(out)
	}
	return strings.TrimSpace(line)
}

// ErrNoTerminal means that there is nobody to ask for a secret.
var ErrNoTerminal = errors.New("there is no terminal to ask at")

// AskSecret is like [Ask], but needs a terminal, and does not echo the answer.
func AskSecret(ctx context.Context, in io.Reader, out io.Writer, prompt string) (string, error) {
	file, isFile := in.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return "", ErrNoTerminal
	}
	fd := int(file.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(out, Printable(prompt))
	defer fmt.Fprintln(out)
	line, err := readUntilDone(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	if ctx.Err() != nil {
		// The abandoned read would leave the echo off.
		return "", errors.Join(errors.New("interrupted"), term.Restore(fd, before))
	}
	return strings.TrimSpace(line), err
}

// readUntilDone abandons the read when ctx ends, since a read of standard input cannot be cancelled.
func readUntilDone(ctx context.Context, read func() ([]byte, error)) (string, error) {
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return string(line), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
