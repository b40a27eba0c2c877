package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	systerm "golang.org/x/term"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

const (
	passphraseVariable = "PILOTLIGHT_PASSPHRASE"
	maxKeyFileBytes    = 1 << 20
)

func passphraseFlag(cmd *cobra.Command) {
	cmd.Flags().String("passphrase-file", "", "a file whose one line is the passphrase")
}

// passphraseOf is for a command that has the passphraseFlag. On a terminal, each prompt must get
// the same answer. Space around it never counts, so that it is the same whichever way it comes.
func passphraseOf(cmd *cobra.Command, prompts ...string) (string, error) {
	if flag := cmd.Flag("passphrase-file"); flag.Changed {
		return readPassphrase(flag.Value.String())
	}
	if passphrase := strings.TrimSpace(os.Getenv(passphraseVariable)); passphrase != "" {
		return passphrase, nil
	}
	terminal, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !systerm.IsTerminal(int(terminal.Fd())) {
		return "", errors.New("a passphrase is needed, and there is no terminal to ask at; give --passphrase-file, or set " + passphraseVariable)
	}
	var passphrase string
	for i, prompt := range prompts {
		switch answer, err := askUnseen(cmd, int(terminal.Fd()), prompt); {
		case err != nil:
			return "", err
		case answer == "":
			return "", errors.New("the passphrase is empty")
		case i > 0 && answer != passphrase:
			return "", errors.New("the passphrases differ")
		default:
			passphrase = answer
		}
	}
	return passphrase, nil
}

func askUnseen(cmd *cobra.Command, terminal int, prompt string) (string, error) {
	before, err := systerm.GetState(terminal)
	if err != nil {
		return "", err
	}
	fmt.Fprint(cmd.ErrOrStderr(), term.Printable(prompt))
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var answer []byte
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = systerm.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return strings.TrimSpace(string(answer)), err
	case <-cmd.Context().Done():
		// The read is left behind, and would leave the echo off.
		return "", errors.Join(errors.New("interrupted"), systerm.Restore(terminal, before))
	}
}

func readPassphrase(path string) (string, error) {
	lines, err := readLines(path)
	if err != nil {
		return "", err
	}
	if lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" }); len(lines) != 1 {
		return "", fmt.Errorf("%s has %d lines of text, and should have one: the passphrase", path, len(lines))
	}
	return lines[0], nil
}

// readLines returns a small text file's lines, without the space around them.
func readLines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(fileutil.NewTextReader(file), maxKeyFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxKeyFileBytes:
		return nil, fmt.Errorf("%s is over %d MiB, which no passphrase or key is", path, maxKeyFileBytes>>20)
	case !utf8.Valid(text) || slices.Contains(text, 0):
		return nil, fmt.Errorf("%s is not text in UTF-8; save it as that", path)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines, nil
}
