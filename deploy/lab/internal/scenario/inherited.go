package scenario

import (
	"context"
	"errors"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// inherited proves that a machine from the last release takes changes in place, and that an only control plane recovers by itself.
var inherited = Scenario{
	Name:     "inherited",
	Plan:     rack.Plan{{Name: "solo", Roles: []string{controlPlane, worker}}},
	Released: true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		solo, c := r.Machines[0], changes{r: r, listed: r.Machines}
		upgrade := func() error { return succeeds(follow(ctx, r, "upgrade", "--yes")) }
		bad := rack.Edit{Old: "  certSANs:", New: "  apiServerArgs: {no-such-flag: x}\n  certSANs:"}
		return []Step{
			{"the last release installs a cluster of one, with a snippet", func() error {
				if err := errors.Join(r.StopDaemon(), r.LoseData(), c.writeSnippet("before.bu"),
					r.Edit(rack.SetEndpoint(solo.Address.String()), rack.AddSections("butane: [site.bu]"))); err != nil {
					return err
				}
				defer r.UseLastRelease()()
				if err := r.StartDaemon(ctx); err != nil {
					return err
				}
				r.PowerOn(ctx, solo)
				return errors.Join(succeeds(follow(ctx, r, "wait", "--timeout=10m")), r.StopDaemon())
			}},
			{"this build takes over, and one upgrade brings its agent, another snippet and a certSAN", func() error {
				return inOrder(
					func() error { return r.StartDaemon(ctx) },
					func() error { return errors.Join(nodesReady(ctx, r, solo), c.writeSnippet("after.bu")) },
					func() error { return editAndApply(ctx, r, rack.AddToKubernetes("certSANs: ["+extraSAN+"]")) },
					func() error { return r.AwaitAssets(ctx) },
					upgrade,
					func() error {
						return prints("ok")(r.Kubectl(ctx, "--tls-server-name="+extraSAN, "get", "--raw=/livez/ping"))
					},
					func() error {
						return c.allShow(ctx, "good day\nactive\ninactive\ngone",
							"sudo awk 1 /run/greeting; systemctl is-active added dropped || true; test ! -e /etc/dropped && ! getent passwd bob && echo gone")
					},
				)
			}},
			{"its only API server comes back from a bad flag", func() error {
				return inOrder(
					func() error { return editAndApply(ctx, r, bad) },
					func() error { return failsWith("unknown flag: --no-such-flag")(follow(ctx, r, "upgrade", "--yes")) },
					func() error { return awaitKubectl(ctx, r, prints("ok"), "get", "--raw=/readyz", shortTimeout) },
				)
			}},
			{"with the old file back, an upgrade leaves nothing that differs, and no disk was erased", func() error {
				return inOrder(
					func() error { return editAndApply(ctx, r, rack.Edit{Old: bad.New, New: bad.Old}) },
					upgrade,
					func() error {
						return errors.Join(changesNothing(apply(ctx, r, "--dry-run", "--exit-code")), c.installedOnce(ctx))
					},
				)
			}},
		}
	},
}
