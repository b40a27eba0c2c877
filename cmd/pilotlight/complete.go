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
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

// completionTimeout is how long a daemon that does not answer may hold up the shell.
const completionTimeout = time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// offer returns the words that begin as typed, less those that have been given.
func offer(words, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	return collect.Filter(words, func(word string) bool {
		return strings.HasPrefix(word, typed) && !slices.Contains(given, word) && word == term.Printable(word)
	}), cobra.ShellCompDirectiveNoFileComp
}

// fromDaemon completes with the names in the answer to a query. If that fails, it offers nothing and says nothing.
func fromDaemon[T any](get query[T], names func(T) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		daemon, err := clientOf(cmd)
		if err != nil {
			return offer(nil, nil, typed)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		answer, _ := get(daemon, ctx)
		return offer(names(answer), args, typed)
	}
}

// oneArgument makes cmd take exactly one argument, and completes it.
func oneArgument(cmd *cobra.Command, complete cobra.CompletionFunc) {
	cmd.Args = cobra.ExactArgs(1)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return offer(nil, nil, typed)
		}
		return complete(cmd, args, typed)
	}
}

func machineNames(matches machineTest) cobra.CompletionFunc {
	return fromDaemon((*client.Client).Machines, func(all []inventory.MachineView) []string {
		return namesOf(collect.Filter(all, matches))
	})
}

func groupNames(machines []inventory.MachineView) []string {
	return collect.Sorted(collect.Flat(machines, func(m inventory.MachineView) []string { return m.Groups }))
}

func interfaceNames(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	interfaces, _ := net.Interfaces()
	interfaces = collect.Filter(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagLoopback == 0 })
	return offer(collect.Map(interfaces, func(i net.Interface) string { return i.Name }), nil, typed)
}

// addCommonCompletions adds the completions that are the same in every command.
func addCommonCompletions(cmd *cobra.Command) {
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
