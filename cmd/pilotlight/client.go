package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

var errNoRack = errors.New("the daemon has no rack yet; give it one with `pilotlight apply -f FILE`")

// withClient makes cmd a command that works through the daemon's API.
func withClient(cmd *cobra.Command, run func(daemon *client.Client, args []string) error) *cobra.Command {
	return withConnection(cmd, clientOf, run)
}

func withConnection[C any](cmd *cobra.Command, connect func(*cobra.Command) (C, error), run func(C, []string) error) *cobra.Command {
	dataDirFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		connection, err := connect(cmd)
		if err != nil {
			return err
		}
		return run(connection, args)
	}
	return cmd
}

// withMachine makes cmd a command about the one machine that its argument names. Those that match are offered as completions.
func withMachine(cmd *cobra.Command, matches machineTest, run func(*client.Client, inventory.MachineView) error) *cobra.Command {
	oneArgument(cmd, machineNames(matches))
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		m, err := daemon.Machine(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(daemon, m)
	})
}

// A query is a method of the client that takes no arguments, such as (*client.Client).Leases.
type query[T any] func(*client.Client, context.Context) (T, error)

// withAnswer makes cmd a command that asks one query, and has present print the answer in the format that -o names.
func withAnswer[T any](cmd *cobra.Command, get query[T], present func(T) error) *cobra.Command {
	formatFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		answer, err := get(daemon, cmd.Context())
		if err != nil {
			return err
		}
		return present(answer)
	})
}

// withReport is withAnswer for one thing, which text lays out.
func withReport[T any](cmd *cobra.Command, get query[T], text func(*term.Table, T)) *cobra.Command {
	return withAnswer(cmd, get, func(answer T) error { return show(cmd, answer, func(t *term.Table) { text(t, answer) }) })
}

// withList is withAnswer for a list.
func withList[T any](cmd *cobra.Command, get query[[]T], layout listLayout[T]) *cobra.Command {
	return withAnswer(cmd, get, func(items []T) error { return showList(cmd, items, layout) })
}

func dataDirFlag(cmd *cobra.Command) {
	cmd.Flags().String("data-dir", inventory.DefaultDataDir,
		"the daemon's data directory, read for each of PILOTLIGHT_URL, PILOTLIGHT_TOKEN and PILOTLIGHT_CA that is unset")
}

// clientOf is for a command that has the dataDirFlag.
func clientOf(cmd *cobra.Command) (*client.Client, error) {
	return client.New(client.Options{
		URL:     os.Getenv("PILOTLIGHT_URL"),
		Token:   os.Getenv("PILOTLIGHT_TOKEN"),
		CAFile:  os.Getenv("PILOTLIGHT_CA"),
		DataDir: cmd.Flag("data-dir").Value.String(),
	})
}
