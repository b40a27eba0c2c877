package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
)

func yesFlag(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask") }

func hasYes(cmd *cobra.Command) bool {
	yes, _ := cmd.Flags().GetBool("yes")
	return yes
}

// confirm prints the details and asks the question, before a command that has the yesFlag destroys something.
// Any answer but yes is an error, which ends with ifDeclined.
func confirm(cmd *cobra.Command, question, ifDeclined string, details ...string) error {
	if hasYes(cmd) {
		return nil
	}
	for _, line := range details {
		term.Linef(cmd.ErrOrStderr(), "%s", line)
	}
	answer := strings.ToLower(term.Ask(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr(), question+" [y/N] "))
	if answer != "y" && answer != "yes" {
		return fmt.Errorf("not confirmed, so %s; in a script, add --yes", ifDeclined)
	}
	return nil
}
