package main

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
)

func yesFlag(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask") }

// confirm asks before a command that has the yesFlag destroys something. The question
// is the last of the lines. Any answer but yes is an error, which says what is spared.
func confirm(cmd *cobra.Command, spared string, lines ...string) error {
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	for i, line := range lines {
		lines[i] = term.Printable(line)
	}
	fmt.Fprint(cmd.ErrOrStderr(), strings.Join(lines, "\n"), " [y/N] ")

	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-cmd.Context().Done():
	}
	if !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	return fmt.Errorf("not confirmed, so %s; in a script, add --yes", spared)
}
