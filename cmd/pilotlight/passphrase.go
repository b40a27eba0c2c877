package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/agefile"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
)

const passphraseVariable = "PILOTLIGHT_PASSPHRASE"

// passphraseFlag adds --passphrase-file. The function that it returns reads that file, else the environment, else the terminal.
// All three are trimmed, so that a passphrase is the same whichever way it comes.
func passphraseFlag(cmd *cobra.Command) agefile.PassphraseFunc {
	path := cmd.Flags().String("passphrase-file", "", "a file whose one line is the passphrase")
	return func(prompts ...string) (string, error) {
		if cmd.Flags().Changed("passphrase-file") {
			return agefile.ReadPassphrase(*path)
		}
		if passphrase := strings.TrimSpace(os.Getenv(passphraseVariable)); passphrase != "" {
			return passphrase, nil
		}
		return askPassphrase(cmd, prompts)
	}
}

func askPassphrase(cmd *cobra.Command, prompts []string) (passphrase string, _ error) {
	for i, prompt := range prompts {
		answer, err := term.AskSecret(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr(), prompt)
		switch {
		case errors.Is(err, term.ErrNoTerminal):
			return "", fmt.Errorf("a passphrase is needed, and %w; give --passphrase-file, or set %s", err, passphraseVariable)
		case err != nil:
			return "", err
		case answer == "":
			return "", errors.New("the passphrase is empty")
		case i > 0 && answer != passphrase:
			return "", errors.New("the passphrases differ")
		}
		passphrase = answer
	}
	return passphrase, nil
}
