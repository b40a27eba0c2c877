package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
	"github.com/pilotlight/pilotlight/server/client"
)

func platformCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:   "platform",
		Short: "Install the platform on any cluster, or remove a Package",
		Example: "  pilotlight platform install --kubeconfig ~/.kube/config --registry example.com/pilotlight\n" +
			"  pilotlight platform remove cozystack.metallb",
	}
	parent.AddCommand(platformInstallCommand(), platformRemoveCommand(), platformCRDsCommand())
	return parent
}

func platformInstallCommand() *cobra.Command {
	var opts server.PlatformOptions
	cmd := &cobra.Command{
		Use:   "install --kubeconfig FILE --registry REPOSITORY",
		Short: "Push Pilotlight's image to a registry, and the platform to any cluster",
		Long: "Push Pilotlight's image to a registry, and the platform to any cluster. It needs no daemon, and can be repeated. " +
			"A cluster that has a pod network keeps it, unless the values set networking.variant and you add --replace-pod-network.",
		Example: "  pilotlight platform install --kubeconfig admin.conf --registry example.com/rack -f values.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			changed, err := server.InstallPlatform(cmd.Context(), opts)
			if err != nil {
				return err
			}
			outcome := "the platform is unchanged"
			if changed {
				outcome = "the platform is pushed"
			}
			return printResult(cmd, "%s; follow it with `kubectl get packages --watch`", outcome)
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
		Use:     "remove NAME",
		Short:   "Uninstall a Package that has been turned off, and keep its CRDs",
		Example: "  pilotlight platform remove cozystack.metallb",
	}
	oneArgument(cmd, fromDaemon((*client.Client).Status, orphanNames))
	yesFlag(cmd)
	return withPlatform(cmd, func(cluster platformClient, args []string) error {
		question := "Uninstall " + args[0] + ", and delete what it runs? Its CRDs and their objects are kept."
		if err := confirm(cmd, question, args[0]+" stays installed"); err != nil {
			return err
		}
		if err := cluster.RemovePackage(cmd.Context(), args[0]); err != nil {
			return err
		}
		return printResult(cmd, "%s is being uninstalled; afterwards, `pilotlight platform crds` lists its CRDs", args[0])
	})
}

// platformClient is the daemon, or a cluster without a daemon.
type platformClient interface {
	RemovePackage(ctx context.Context, name string) error
	KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error)
	DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error)
}

// withPlatform is withClient, for a command that also takes --kubeconfig.
func withPlatform(cmd *cobra.Command, run func(cluster platformClient, args []string) error) *cobra.Command {
	kubeconfig := cmd.Flags().String("kubeconfig", "", "work on this cluster, and not on the daemon's")
	refuseEmpty(cmd, "kubeconfig")
	return withConnection(cmd, func(*cobra.Command) (platformClient, error) {
		if *kubeconfig != "" {
			return server.OpenPlatform(*kubeconfig)
		}
		return clientOf(cmd)
	}, run)
}

func orphanNames(status inventory.RackStatus) []string {
	return mapped(filtered(partsOf(status), func(p part) bool { return p.orphaned }), func(p part) string { return p.name })
}
