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
	parent.AddCommand(platformInstallCommand(), platformRemoveCommand(), platformCRDsCommand())
	return parent
}

func platformInstallCommand() *cobra.Command {
	var opts server.PlatformOptions
	cmd := &cobra.Command{
		Use:   "install --kubeconfig FILE --registry REPOSITORY",
		Short: "Push Pilotlight's image to a registry, and the platform to any cluster",
		Long: "Push Pilotlight's image to a registry, and the platform to any cluster. It needs no daemon, and can be repeated.\n" +
			"A cluster that has a pod network keeps it, unless the values set networking.variant and you add --replace-pod-network.",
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
	replacePodNetworkFlag(cmd, &opts.ReplacePodNetwork)
	_ = cmd.MarkFlagRequired("kubeconfig")
	_ = cmd.MarkFlagRequired("registry")
	return cmd
}

func platformRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Uninstall a Package that has been turned off, and keep its CRDs",
		Example:           "  pilotlight platform remove cozystack.metallb",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: onlyFirst(fromDaemon(orphanNames)),
	}
	yesFlag(cmd)
	return withPlatform(cmd, func(cluster platformClient, args []string) error {
		question := "Uninstall " + args[0] + ", and delete what it runs? Its CRDs and their objects are kept."
		if err := confirm(cmd, "it stays installed", question); err != nil {
			return err
		}
		if err := cluster.RemovePackage(cmd.Context(), args[0]); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(),
			"%s is being uninstalled, and is listed until that is done; `pilotlight platform crds` then lists the CRDs that it leaves\n", args[0])
		return err
	})
}

// platformClient is the daemon, or a cluster that has none.
type platformClient interface {
	RemovePackage(ctx context.Context, name string) error
	KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error)
	DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error)
}

// withPlatform is withClient, for a command that also takes --kubeconfig.
func withPlatform(cmd *cobra.Command, run func(cluster platformClient, args []string) error) *cobra.Command {
	kubeconfig := cmd.Flags().String("kubeconfig", "", "work on this cluster, and not on the daemon's")
	refuseEmpty(cmd, "kubeconfig")
	dataDirFlag(cmd)
	connect := func() (platformClient, error) {
		if *kubeconfig != "" {
			return server.OpenPlatform(*kubeconfig)
		}
		return clientOf(cmd)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cluster, err := connect()
		if err != nil {
			return err
		}
		return run(cluster, args)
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
