package main

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

// completionLimit is how long a daemon that does not answer may hold up the shell.
const completionLimit = time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// offer returns the words that begin as typed, less those that have been given.
func offer(words, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, typed) || slices.Contains(given, word) || word != term.Printable(word)
	}), cobra.ShellCompDirectiveNoFileComp
}

// fromDaemon completes with what the daemon knows. If that fails, it offers nothing and says nothing.
func fromDaemon(ask func(context.Context, *client.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		daemon, err := clientOf(cmd)
		if err != nil {
			return offer(nil, nil, typed)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		return offer(ask(ctx, daemon), args, typed)
	}
}

// onlyFirst is for a command that takes one argument.
func onlyFirst(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return offer(nil, nil, typed)
		}
		return complete(cmd, args, typed)
	}
}

func machineNames(keep func(inventory.MachineView) bool) cobra.CompletionFunc {
	return fromDaemon(func(ctx context.Context, daemon *client.Client) (names []string) {
		machines, _ := daemon.Machines(ctx)
		for _, m := range machines {
			if keep(m) {
				names = append(names, m.Name)
			}
		}
		return names
	})
}

func anyMachine(inventory.MachineView) bool { return true }

func isListed(m inventory.MachineView) bool { return !isDiscovered(m) }

func isDiscovered(m inventory.MachineView) bool { return m.Status.Phase == inventory.PhaseDiscovered }

func groupNames(ctx context.Context, daemon *client.Client) (names []string) {
	machines, _ := daemon.Machines(ctx)
	for _, m := range machines {
		names = append(names, m.Groups...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func interfaceNames(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	interfaces, _ := net.Interfaces()
	var names []string
	for _, iface := range interfaces {
		if iface.Flags&net.FlagLoopback == 0 {
			names = append(names, iface.Name)
		}
	}
	return offer(names, nil, typed)
}

// completeAlike adds the completions that are the same in every command.
func completeAlike(cmd *cobra.Command) {
	if cmd.Flag("interface") != nil {
		completeFlag(cmd, "interface", interfaceNames)
	}
	if cmd.Flag("data-dir") != nil {
		cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
	}
	takesNoArguments := cmd.ValidateArgs(nil) == nil && cmd.ValidateArgs([]string{"any"}) != nil
	if takesNoArguments && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
}
