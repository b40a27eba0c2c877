package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/server/client"
)

func kubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print a new kubeconfig, for an administrator or a named user",
		Example: "  pilotlight kubeconfig > rack.kubeconfig\n  pilotlight kubeconfig --user ops --group viewers --ttl 8h",
	}
	var opts client.KubeconfigOptions
	cmd.Flags().StringVar(&opts.User, "user", "", "a user, who has only the rights that you bind (default: an administrator)")
	refuseEmpty(cmd, "user")
	cmd.Flags().StringArrayVar(&opts.Groups, "group", nil, "a group of that user; may be repeated")
	cmd.Flags().DurationVar(&opts.Lifetime, "ttl", 24*time.Hour, "how long the kubeconfig is valid, from 1m to 8760h")
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		if err := makeOutputPrivate(cmd); err != nil {
			return err
		}
		text, err := daemon.Kubeconfig(cmd.Context(), opts)
		if err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	})
}
