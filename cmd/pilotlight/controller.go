package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/platform/controllers"
)

func controllerCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:     "controller",
		Short:   "Run one of the cluster's controllers, as the charts do",
		Example: "  pilotlight controller operator",
		Hidden:  true,
	}
	add := func(name, short string, run func(context.Context, *slog.Logger) error) {
		parent.AddCommand(&cobra.Command{
			Use:     name,
			Short:   short,
			Example: "  pilotlight controller " + name,
			Args:    cobra.NoArgs,
			RunE:    func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), logger(cmd)) },
		})
	}
	add("operator", "Install Packages", controllers.RunOperator)
	add("bridge", "Keep a node's pod network", controllers.RunBridge)
	add("ouroboros", "Lead the cluster's public names to the proxy", controllers.RunOuroboros)
	add("ouroboros-proxy", "Pass connections to the ingress with a PROXY header", controllers.RunOuroborosProxy)
	add("ouroboros-cleanup", "Stop leading those names there", controllers.RunOuroborosCleanup)
	add("securitygroups", "Keep the labels and policies of SecurityGroups", controllers.RunSecurityGroups)
	return parent
}
