package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/charts"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

const customized = "cozystack.customizer=True cozystack.fluxcd=True cozystack.networking=True cozystack.securitygroup-controller=True"

var ownRegistry = netip.AddrPortFrom(sandbox.Appliance.Addr(), 5001)

// platform proves mirrored charts, the customizer under the real Flux, and removal.
var platform = Scenario{
	Name:   "platform",
	Plan:   rack.Plan{{Name: "solo", Roles: []string{controlPlane, worker}}},
	Addons: true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		solo, c := r.Machines[0], &customizer{r: r}
		remove := func(name string) (string, error) { return r.Pilotlight(ctx, "platform", "remove", "--yes", name) }
		off := rack.Edit{Old: "enabled: true", New: "enabled: false"}
		return []Step{
			{"the rack file turns the customizer on, for a git server", func() error {
				if err := c.start(ctx); err != nil {
					return err
				}
				return editAndApply(ctx, r, rack.SetEndpoint(solo.Address.String()), rack.AddToPlatform(c.file("values.yaml")),
					rack.AddSections(fmt.Sprintf(`containerd: {registries: {"%s": {mirrors: ["http://%[1]s"]}}}`, ownRegistry)))
			}},
			{"Flux and the customizer get Ready, with a chart and images that only the appliance has", func() error {
				r.PowerOn(ctx, solo)
				if err := nodesReady(ctx, r, solo); err != nil {
					return err
				}
				return awaitPackages(ctx, r, customized)
			}},
			{"the node has pinned the chart's images", func() error {
				const pinned = `sudo ctr -n k8s.io images list --quiet 'labels."io.cri-containerd.pinned"==pinned' | grep fluxcd.*:v`
				return awaitOutput(ctx, r, solo, time.Minute, strings.Join(charts.FluxImages, "\n"), pinned)
			}},
			{"containerd pulls an unlisted image, once upstreams.pullThrough allows it", func() error { return pullsThrough(ctx, r) }},
			{"a commit changes a Package's release, and loses no value that kubectl has set", func() error { return c.changesAValue(ctx) }},
			{"a push that sets the same key neither fails nor reverts it", func() error { return c.outlivesAPush(ctx) }},
			{"a commit that touches the variant is refused as a whole, with the reason", func() error { return c.cannotChangeTheVariant(ctx) }},
			{"removing the patch's file leaves the Package, and prunes other things", func() error { return c.prunesNoPackage(ctx) }},
			{"a Package of the repository's own is installed with the customizer's rights", func() error { return c.ownsAPackage(ctx) }},
			{"a Kustomization of its own works in its namespace, and nowhere else", func() error { return c.nestsFlux(ctx) }},
			{"a Package that is turned on cannot be removed", func() error { return failsWith("bundles.disabledPackages")(remove("cozystack.customizer")) }},
			{"turned off, the customizer and Flux run on as orphans", func() error {
				if err := editAndApply(ctx, r, off); err != nil {
					return err
				}
				return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
					status, err := r.Pilotlight(ctx, "status")
					return errors.Join(contains("orphaned, until `pilotlight platform remove cozystack.fluxcd`; every component is healthy")(status, err),
						contains("remove cozystack.customizer`")(status, err))
				})
			}},
			{"Flux cannot be removed before the customizer, and can after it", func() error {
				if err := failsWith("depend on cozystack.fluxcd: cozystack.customizer")(remove("cozystack.fluxcd")); err != nil {
					return err
				}
				for _, name := range []string{"cozystack.customizer", "cozystack.fluxcd"} {
					if _, err := remove(name); err != nil {
						return err
					}
				}
				return errors.Join(awaitPackages(ctx, r, "cozystack.networking=True cozystack.securitygroup-controller=True"),
					prints("")(r.Kubectl(ctx, "get", "deployments", "--namespace=cozy-fluxcd", "--output=name")))
			}},
			{"turned on again, both get Ready", func() error {
				return errors.Join(editAndApply(ctx, r, rack.Edit{Old: off.New, New: off.Old}), awaitPackages(ctx, r, customized))
			}},
			{"a Package that is on comes back when it is deleted", func() error {
				_, err := r.Kubectl(ctx, "delete", packages, "cozystack.customizer")
				return errors.Join(err, awaitPackages(ctx, r, customized))
			}},
			{"with the daemon off, `platform install` moves the platform to another registry", func() error { return installsAnywhere(ctx, r) }},
		}
	},
}

func awaitPackages(ctx context.Context, r *rack.Rack, want string) error {
	err := awaitKubectl(ctx, r, prints(want), "get", packages,
		`--output=jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}`)
	if err != nil {
		table, _ := r.Kubectl(ctx, "get", packages)
		return fmt.Errorf("%w\n%s", err, table)
	}
	return nil
}

func awaitKubectl(ctx context.Context, r *rack.Rack, judge func(string, error) error, args ...string) error {
	return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error { return judge(r.Kubectl(ctx, args...)) })
}

func installsAnywhere(ctx context.Context, r *rack.Rack) error {
	kubeconfig, kubeconfigErr := r.SaveKubeconfig(ctx, "any.kubeconfig")
	values, err := r.WriteFile("values.yaml", "bundles: {disabledPackages: [cozystack.metallb, cozystack.cert-manager]}")
	if err := errors.Join(kubeconfigErr, err, r.StopDaemon(), upstream.ServeEmptyRegistry(ctx, ownRegistry)); err != nil {
		return err
	}
	repository := ownRegistry.String() + "/team/pilotlight"
	for _, outcome := range []string{"is pushed", "is unchanged"} {
		if err := contains(outcome)(r.Pilotlight(ctx, "platform", "install", "--kubeconfig", kubeconfig, "--registry", "http://"+repository,
			"--values", values, "--pod-cidr", "10.244.0.0/16")); err != nil {
			return err
		}
	}
	// Only the new operator would give the bridge that image. It has no way to Flux's chart, and needs none.
	return errors.Join(
		awaitKubectl(ctx, r, contains(repository+"@sha256:"), "get", "daemonset/bridge", "--namespace=cozy-bridge",
			"--output=jsonpath={..image}"),
		awaitPackages(ctx, r, customized),
	)
}
