package scenario

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

// extensions proves that a node keeps an official extension through OS updates
// with no upstream, and that one which cannot work gets onto no disk.
var extensions = Scenario{
	Name: "extensions",
	Plan: rack.Plan{
		{Name: "solo", Roles: []string{controlPlane, worker}, Settings: []string{"sysexts: {" + standin.Official + ": {official: true}}"}},
		{Name: "spare"},
	},
	Updates: true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		const list = "/etc/flatcar/enabled-sysext.conf"
		solo, spare := r.Machines[0], r.Machines[1]
		ipxeDir, _ := r.Supplied()
		bundle := func(version string) (string, error) {
			if err := r.Edit(rack.SetVersion(standin.Version, version)); err != nil {
				return "", err
			}
			said, err := r.Standalone(ctx, "bundle", "create", "-f", "rack.yaml", "--ipxe-dir", ipxeDir, version+".bundle")
			return said, errors.Join(err, r.Edit(rack.SetVersion(version, standin.Version)))
		}
		importBundle := func(version string) error {
			return succeeds(r.Pilotlight(ctx, "bundle", "import", filepath.Join(filepath.Dir(r.File()), version+".bundle")))
		}
		blockedBy := func(reason string) error {
			return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
				_, plan := r.Call(ctx, "GET", "upgrade/plan", "")
				return contains(reason)(string(plan), nil)
			})
		}
		// runs looks at what systemd has merged, and not at what is on the disk.
		runs := func(version string) error {
			return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
				return errors.Join(prints(version)(osVersion(ctx, r, solo)), prints(version)(r.SSH(ctx, solo, standin.Official)))
			})
		}
		unblocked := func() error {
			return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
				if _, plan := r.Call(ctx, "GET", "upgrade/plan", ""); strings.Contains(string(plan), `"blockers"`) {
					return fmt.Errorf("the plan is %s", plan)
				}
				return nil
			})
		}
		return []Step{
			{"`bundle create` refuses a squashfs extension that ships /opt", func() error {
				entry, err := shareKata(ctx, r, 8081, standin.Squashfs)
				add := rack.AddLines(spare, entry)
				if err := errors.Join(err, r.StopDaemon(), r.LoseData(), r.Edit(rack.SetEndpoint(solo.Address.String()), add)); err != nil {
					return err
				}
				return errors.Join(failsWith("makes /opt read-only")(bundle(standin.Version)), r.Edit(rack.Edit{Old: add.New, New: add.Old}))
			}},
			{"with that extension as ext4, it writes bundles of three releases, and the upstream stops", func() error {
				entry, err := shareKata(ctx, r, 8082, standin.Ext4)
				if err := errors.Join(err, r.Edit(rack.AddLines(spare, entry))); err != nil {
					return err
				}
				return errors.Join(succeeds(bundle(standin.Version)), succeeds(bundle(standin.UnbootableVersion)),
					succeeds(bundle(standin.GoodVersion)), r.StopUpstream(ctx))
			}},
			{"from the first, an offline daemon takes a node to Ready with the official extension merged", func() error {
				r.ServeFlags = []string{"--offline", "--ipxe-dir="}
				if err := inOrder(func() error { return r.StartDaemon(ctx) }, func() error { return importBundle(standin.Version) }); err != nil {
					return err
				}
				r.PowerOn(ctx, solo, spare)
				return inOrder(func() error { return nodesReady(ctx, r, solo) }, func() error { return runs(standin.Version) })
			}},
			{"the other machine's agent refuses the ext4 extension before it writes the disk", func() error {
				defer spare.PowerOff()
				return r.Await(ctx, 2*time.Minute, func(s rack.MachineStatus) bool {
					return strings.Contains(s.Message, "nothing was written") && strings.Contains(s.Message, "ships /opt/kata")
				}, spare)
			}},
			{"an official extension that was enabled by hand, and that no bundle has, blocks the plan", func() error {
				return inOrder(
					func() error { return importBundle(standin.UnbootableVersion) },
					func() error { return succeeds(r.SSH(ctx, solo, "echo podman | sudo tee --append "+list)) },
					func() error { return editAndApply(ctx, r, rack.SetVersion(standin.Version, standin.UnbootableVersion)) },
					func() error { return blockedBy("podman") },
					func() error { return succeeds(r.SSH(ctx, solo, "sudo sed -i /podman/d "+list)) },
					unblocked,
				)
			}},
			{"after an update that rolls back, the node has the old release's extension", func() error {
				if err := failsWith("rolled back")(follow(ctx, r, "upgrade", "--yes")); err != nil {
					return err
				}
				return runs(standin.Version)
			}},
			{"after one that works, it is Ready with the new release's, and was installed once", func() error {
				err := inOrder(
					func() error { return importBundle(standin.GoodVersion) },
					func() error { return applyOS(ctx, r, standin.UnbootableVersion, standin.GoodVersion) },
					func() error { return succeeds(follow(ctx, r, "upgrade", "--yes")) },
					func() error { return runs(standin.GoodVersion) },
					func() error { return nodesReady(ctx, r, solo) },
				)
				statuses, statusErr := r.MachineStatuses(ctx)
				return errors.Join(err, prints("1")(fmt.Sprint(statuses[solo.Name].Installs), statusErr))
			}},
		}
	},
}

// shareKata serves an extension that ships /opt, as the bakery's kata-containers does, and returns its line for the rack file.
func shareKata(ctx context.Context, r *rack.Rack, port uint16, format standin.Format) (string, error) {
	image, err := standin.SmallSysext(ctx, format, "kata", "ID=_any\n", "opt/kata/bin/kata-runtime", "#!/bin/sh\n")
	if err != nil {
		return "", err
	}
	file, err := r.WriteFile(fmt.Sprintf("web-%d/kata.raw", port), string(image))
	if err != nil {
		return "", err
	}
	url, err := share(ctx, port, filepath.Dir(file))
	return fmt.Sprintf("sysexts: {kata: {url: %q, sha256: %q}}", url+"/kata.raw", fmt.Sprintf("%x", sha256.Sum256(image))), err
}
