package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/platform/controllers"
	"github.com/pilotlight/pilotlight/server/agent"
)

// serviceCommand is a command that systemd or a pod runs, and that logs to standard error.
func serviceCommand(name, short string, run func(context.Context, *slog.Logger) error) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return run(cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
}

func agentCommand() *cobra.Command {
	run := func(ctx context.Context, log *slog.Logger) error { return agent.Run(ctx, version(), log) }
	cmd := serviceCommand("agent", "Run a node's agent, as its systemd unit does", run)
	cmd.Hidden = true
	return cmd
}

func controllerCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:     "controller",
		Short:   "Run one of the cluster's controllers, as the charts do",
		Example: "  pilotlight controller operator",
		Hidden:  true,
	}
	parent.AddCommand(
		serviceCommand("operator", "Install Packages", controllers.RunOperator),
		serviceCommand("bridge", "Maintain a node's pod network", controllers.RunBridge),
		serviceCommand("ouroboros", "Point the cluster's public DNS names at the proxy", controllers.RunOuroboros),
		serviceCommand("ouroboros-proxy", "Pass connections to the ingress with a PROXY header", controllers.RunOuroborosProxy),
		serviceCommand("ouroboros-cleanup", "Remove the DNS rewrites that ouroboros added", controllers.RunOuroborosCleanup),
		serviceCommand("securitygroups", "Maintain the labels and policies of SecurityGroups", controllers.RunSecurityGroups),
	)
	return parent
}
