package scenario

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/charts"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

// airgap proves that a bundle is all that a rack needs, and that pruning leaves it so.
var airgap = Scenario{
	Name:    "airgap",
	Plan:    rack.Plan{{Name: "solo", Roles: []string{controlPlane, worker}}},
	Addons:  true,
	Pullers: true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		const bothImages = "images: [" + images.Nginx + ", " + images.Busybox + "]"
		solo, c, home := r.Machines[0], &customizer{r: r}, filepath.Dir(r.File())
		ipxeDir, chartsDir := r.Supplied()
		// crane checks each part against its digest.
		crane := func(image string) error {
			_, err := r.Pull(ctx, "crane", "pull", rack.Registry+"/"+image, "image.tar")
			return err
		}
		var sum string
		return []Step{
			{"with no daemon, `doctor --upstream` finds all that a rack on `current` needs", func() error {
				if err := errors.Join(r.StopDaemon(), r.LoseData(), c.start(ctx)); err != nil {
					return err
				}
				if err := r.Edit(rack.SetEndpoint(solo.Address.String()), rack.AddToPlatform(c.file("values.yaml")),
					rack.Edit{Old: "version: " + standin.Version, New: "version: current"},
					rack.Edit{Old: "images: [" + images.Busybox + "]", New: bothImages}); err != nil {
					return err
				}
				checks, err := r.Standalone(ctx, "doctor", "--upstream", "--rack", "rack.yaml", "--data-dir", "data", "--ipxe-dir", ipxeDir)
				return errors.Join(contains("Flatcar "+standin.Version)(checks, err), contains(charts.FluxImages[0])(checks, err))
			}},
			{"`bundle create` writes one file, and prints its checksum", func() error {
				line, err := r.Standalone(ctx, "bundle", "create", "-f", "rack.yaml", "--ipxe-dir", ipxeDir)
				sum, _, _ = strings.Cut(line, " ")
				return contains("  lab.bundle\n")(line, err)
			}},
			{"the upstream stops, and refuses connections", func() error { return r.StopUpstream(ctx) }},
			{"an empty daemon with --offline says what is missing", func() error {
				r.ServeFlags = []string{"--offline", "--ipxe-dir="}
				if err := r.StartDaemon(ctx); err != nil {
					return err
				}
				said, err := r.Pilotlight(ctx, "assets", "sync")
				return errors.Join(failsWith("the current version of Flatcar")(said, err), failsWith("import a bundle")(said, err))
			}},
			{"after `bundle import`, the rack lacks nothing", func() error {
				return contains("the rack lacks nothing")(r.Pilotlight(ctx, "bundle", "import", filepath.Join(home, "lab.bundle"), "--sha256", sum))
			}},
			{"`wait` sees a bare machine get to Ready Packages, with Flux's chart and images", func() error {
				r.PowerOn(ctx, solo)
				if _, err := r.Pilotlight(ctx, "wait", "--timeout=10m"); err != nil {
					return err
				}
				return errors.Join(nodesReady(ctx, r, solo), awaitPackages(ctx, r, customized))
			}},
			{"helm pulls a chart from the appliance, and crane an image", func() error {
				chart := fmt.Sprintf("oci://%s/pilotlight.internal/charts/%.6x/flux2", rack.Registry,
					sha256.Sum256([]byte("https://fluxcd-community.github.io/helm-charts")))
				if _, err := r.Pull(ctx, "helm", "pull", chart); err != nil {
					return err
				}
				return errors.Join(command.Run(ctx, "cmp", filepath.Join(home, "flux2-2.18.3.tgz"), filepath.Join(chartsDir, "flux2.tgz")),
					crane(images.Busybox))
			}},
			{"`assets verify` finds no damage", func() error { return contains("files read")(r.Pilotlight(ctx, "assets", "verify")) }},
			{"two days on, `assets prune` removes an image that nothing names", func() error {
				_, err := r.Kubectl(ctx, "create", "deployment", "idle", "--replicas=0", "--image="+images.Nginx)
				// A restart forgets what has been served. It also stores the daemon's own image again, so the files are aged after it.
				if err := errors.Join(err, editAndApply(ctx, r, rack.Edit{Old: bothImages}), r.StopDaemon(), r.StartDaemon(ctx)); err != nil {
					return err
				}
				if err := errors.Join(platformReady(ctx, r), r.AgeAssets(48*time.Hour)); err != nil {
					return err
				}
				return errors.Join(contains(images.Busybox)(r.Pilotlight(ctx, "assets", "prune", "--yes")),
					failsWith("not mirrored")("", crane(images.Busybox)))
			}},
			{"it keeps the image of a Deployment with no replicas, the controllers' image, and every asset", func() error {
				own, err := r.Kubectl(ctx, "get", "daemonset/bridge", "--namespace=cozy-bridge",
					"--output=jsonpath={.spec.template.spec.containers[0].image}")
				// Its tag is answered only while the rack lists it, and offline it can come from nowhere but the store.
				unlisted := failsWith("not mirrored")("", crane(images.Nginx))
				listed := editAndApply(ctx, r, rack.Edit{Old: "\nupstreams:\n", New: "\nimages: [" + images.Nginx + "]\nupstreams:\n"})
				return errors.Join(contains("pilotlight.internal/pilotlight@")(own, err), crane(own), unlisted, listed, crane(images.Nginx),
					contains("stored and verified")(r.Pilotlight(ctx, "assets", "sync")))
			}},
		}
	},
}

// pullsThrough needs a rack that does not list nginx, and has no other way to it than the appliance.
func pullsThrough(ctx context.Context, r *rack.Rack) error {
	run := func(pod, state string) error {
		if _, err := r.Kubectl(ctx, "run", pod, "--restart=Never", "--image="+images.Nginx, "--", "-v"); err != nil {
			return err
		}
		err := awaitKubectl(ctx, r, contains(state), "get", "pod/"+pod, "--output=jsonpath={.status.containerStatuses[0].state}")
		_, deleteErr := r.Kubectl(ctx, "delete", "pod/"+pod)
		return errors.Join(err, deleteErr)
	}
	if err := run("refused", "ImagePull"); err != nil {
		return err
	}
	if err := editAndApply(ctx, r, rack.Edit{Old: "\nupstreams:\n", New: "\nupstreams:\n  pullThrough: [docker.io/library]\n"}); err != nil {
		return err
	}
	return run("allowed", "Completed")
}
