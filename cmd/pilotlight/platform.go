package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/helm"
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
	var push helm.PushOptions
	var consent inventory.Consent
	var kubeconfig, registry, valuesFile string
	cmd := &cobra.Command{
		Use:   "install --kubeconfig FILE --registry REPOSITORY",
		Short: "Push Pilotlight's image to a registry, and the platform to any cluster",
		Long: "Push Pilotlight's image to a registry, and the platform to any cluster. It needs no daemon, and can be repeated. " +
			"A cluster that has a pod network keeps it, unless the values set networking.variant and you add --replace-pod-network.",
		Example: "  pilotlight platform install --kubeconfig admin.conf --registry example.com/rack -f values.yaml",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if valuesFile != "" {
				if push.Values, err = inventory.ReadValuesFile(valuesFile, helm.CheckValues); err != nil {
					return err
				}
			}
			changed, err := installPlatform(cmd.Context(), kubeconfig, registry, push, consent)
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
	flags.StringVar(&kubeconfig, "kubeconfig", "", "an administrator's kubeconfig")
	flags.StringVar(&registry, "registry", "", "a repository that you can push to, with Docker's logins, and that nodes can pull from")
	flags.StringVarP(&valuesFile, "values", "f", "", "a file with what a rack file has under platform.values")
	flags.Func("api-server", "where nodes reach the API server, as `host:port` (default: the kubeconfig's)", func(text string) (err error) {
		push.APIServer, err = inventory.ParseEndpoint(text)
		return err
	})
	flags.Func("pod-cidr", "the cluster's pod `range`, which only the bridge network needs", func(text string) error {
		return push.PodCIDR.UnmarshalText([]byte(text))
	})
	replacePodNetworkFlag(cmd, &consent.ReplacePodNetwork)
	_ = cmd.MarkFlagRequired("kubeconfig")
	_ = cmd.MarkFlagRequired("registry")
	return cmd
}

// installPlatform pushes our image and then the charts, and reports whether it wrote a release.
func installPlatform(ctx context.Context, kubeconfig, registry string, push helm.PushOptions, consent inventory.Consent) (bool, error) {
	api, err := readKubeconfig(kubeconfig)
	if err != nil {
		return false, err
	}
	if push, err = helm.Survey(ctx, api, push, consent); err != nil {
		return false, err
	}
	executable, err := os.Executable()
	if err != nil {
		return false, err
	}
	if push.Image, err = mirror.PublishOwnImage(ctx, executable, registry); err != nil {
		return false, err
	}
	return helm.Push(ctx, api, push)
}

// readKubeconfig reads that file alone, and never falls back to a pod's credentials.
func readKubeconfig(path string) (*rest.Config, error) {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	api, err := clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("the kubeconfig %q has no current context that names a cluster", path)
	}
	return api, err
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

// directPlatform is the platformClient of a cluster without a daemon.
type directPlatform struct{ api *rest.Config }

func (p directPlatform) RemovePackage(ctx context.Context, name string) error {
	return packages.Remove(ctx, p.api, name)
}

func (p directPlatform) KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error) {
	return helm.KeptCRDs(ctx, p.api)
}

func (p directPlatform) DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error) {
	return helm.DeleteCRD(ctx, p.api, name, maxObjects)
}

// withPlatform is withClient, for a command that also takes --kubeconfig.
func withPlatform(cmd *cobra.Command, run func(cluster platformClient, args []string) error) *cobra.Command {
	kubeconfig := cmd.Flags().String("kubeconfig", "", "work on this cluster, and not on the daemon's")
	refuseEmpty(cmd, "kubeconfig")
	return withConnection(cmd, func(*cobra.Command) (platformClient, error) {
		if *kubeconfig != "" {
			api, err := readKubeconfig(*kubeconfig)
			return directPlatform{api}, err
		}
		return clientOf(cmd)
	}, run)
}

func orphanNames(status inventory.RackStatus) []string {
	return collect.Map(collect.Filter(partsOf(status), func(p part) bool { return p.orphaned }), func(p part) string { return p.name })
}
