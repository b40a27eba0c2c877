package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// Demo provisions a rack and shows it off. It writes a kubeconfig that works
// outside the lab into the existing file at kubeconfig, which is beside the binary.
func Demo(kubeconfig string) Scenario {
	return Scenario{
		Name:   "demo",
		Plan:   threeNodes,
		Addons: true,
		Steps: func(ctx context.Context, r *rack.Rack) []Step {
			var statusPage string
			return []Step{
				{"the daemon is up", func() (err error) {
					statusPage, err = r.Publish(rack.OperatorAddress)
					fmt.Printf("       Watch at http://%s/\n", statusPage)
					return err
				}},
				{"the rack file lists the BMCs, and turns the customizer and the PROXY protocol on", func() error {
					edits, err := r.AddBMCs(ctx)
					return errors.Join(err, addAddons(ctx, r), editAndApply(ctx, r, append(edits, rack.AddToPlatform(proxyProtocol))...))
				}},
				{"three blank machines install, and boot from their disks", func() error {
					for _, m := range r.Machines {
						m.MayPowerOff() // as after `pilotlight remove`
					}
					r.PowerOn(ctx, r.Machines...)
					return r.Await(ctx, 5*time.Minute, rack.BootedFromDisk, r.Machines...)
				}},
				{"they form a cluster", func() error { return nodesReady(ctx, r, r.Machines...) }},
				{"the platform is deployed", func() error { return platformReady(ctx, r) }},
				{"behind an nginx that plays the ingress, every Package is Ready", func() error {
					return errors.Join(startIngress(ctx, r, r.Machines[1]), awaitPackages(ctx, r, everything))
				}},
				{"the rack is yours", func() error {
					if err := exportKubeconfig(ctx, r, kubeconfig); err != nil {
						return err
					}
					for _, resource := range []string{"nodes", packages} {
						table, err := r.Kubectl(ctx, "get", resource)
						if err != nil {
							return err
						}
						fmt.Printf("\n%s\n", table)
					}
					token, err := r.Token()
					r.Farewell = fmt.Sprintf("Status page: http://%s/\nFor pilotlight and kubectl, in another terminal:\n"+
						"  export PILOTLIGHT_URL=http://%[1]s PILOTLIGHT_TOKEN=%s KUBECONFIG=%q PATH=%q:\"$PATH\"",
						statusPage, token, kubeconfig, filepath.Dir(kubeconfig))
					return err
				}},
			}
		},
	}
}

func exportKubeconfig(ctx context.Context, r *rack.Rack, path string) error {
	api, err := r.Publish(rack.Endpoint.String())
	if err != nil {
		return err
	}
	config, err := r.Kubectl(ctx, "config", "view", "--raw")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return err
	}
	name, err := r.Kubectl(ctx, "config", "view", "--output=jsonpath={.clusters[0].name}")
	if err != nil {
		return err
	}
	// The API server's certificate does not name the host's loopback.
	_, err = r.Kubectl(ctx, "config", "set-cluster", name, "--kubeconfig", path, "--server=https://"+api, "--tls-server-name=kubernetes")
	return err
}
