package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
	"github.com/pilotlight/pilotlight/server/client"
)

func platformCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:     "platform",
		Short:   "Install the platform on any cluster, or remove a Package",
		Example: "  pilotlight platform install --kubeconfig ~/.kube/config --registry registry.example.com/pilotlight\n  pilotlight platform remove cozystack.metallb",
	}
	parent.AddCommand(platformInstallCommand(), platformRemoveCommand())
	return parent
}

func platformInstallCommand() *cobra.Command {
	var opts server.PlatformOptions
	cmd := &cobra.Command{
		Use:   "install --kubeconfig FILE --registry REPOSITORY",
		Short: "Push Pilotlight's image to a registry, and the platform to any cluster",
		Long: "Push Pilotlight's image to a registry, and the platform to any cluster. It needs no daemon, and can be repeated.\n" +
			"A cluster that has a pod network keeps it, unless the values set networking.variant.",
		Example: "  pilotlight platform install --kubeconfig ~/.kube/config --registry registry.example.com/pilotlight -f values.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			changed, err := server.InstallPlatform(cmd.Context(), opts)
			if err != nil {
				return err
			}
			outcome := "the platform is unchanged"
			if changed {
				outcome = "the platform is pushed"
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome+"; follow it with `kubectl get packages --watch`")
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Kubeconfig, "kubeconfig", "", "an administrator's kubeconfig")
	flags.StringVar(&opts.Registry, "registry", "", "a repository that you can push to, with Docker's logins, and that nodes can pull from")
	flags.StringVarP(&opts.ValuesFile, "values", "f", "", "a file with what a rack file has under platform.values")
	flags.Func("api-server", "where nodes reach the API server, as `host:port` (default: the kubeconfig's)", func(text string) (err error) {
		opts.APIServer, err = inventory.ParseEndpoint(text)
		return err
	})
	flags.Func("pod-cidr", "the cluster's pod `range`, which only the bridge network needs", func(text string) error {
		return opts.PodCIDR.UnmarshalText([]byte(text))
	})
	_ = cmd.MarkFlagRequired("kubeconfig")
	_ = cmd.MarkFlagRequired("registry")
	return cmd
}

func platformRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Uninstall a Package that has been turned off",
		Example:           "  pilotlight platform remove cozystack.metallb",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: onlyFirst(fromDaemon(orphanNames)),
	}
	kubeconfig := cmd.Flags().String("kubeconfig", "", "work on this cluster, and not on the daemon's")
	refuseEmpty(cmd, "kubeconfig")
	yesFlag(cmd)
	dataDirFlag(cmd)
	remove := func(name string) error {
		if *kubeconfig != "" {
			return server.RemovePackage(cmd.Context(), *kubeconfig, name)
		}
		daemon, err := clientOf(cmd)
		if err != nil {
			return err
		}
		return daemon.RemovePackage(cmd.Context(), name)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := confirm(cmd, "it stays installed", "Uninstall "+args[0]+", and delete what it runs?"); err != nil {
			return err
		}
		if err := remove(args[0]); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is being uninstalled, and is listed until that is done\n", args[0])
		return err
	}
	return cmd
}

func orphanNames(ctx context.Context, daemon *client.Client) (names []string) {
	if status, err := daemon.Status(ctx); err == nil && status.Platform != nil {
		for _, p := range status.Platform.Packages {
			if p.Orphaned {
				names = append(names, p.Name)
			}
		}
	}
	return names
}
