package accept

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/supplies"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

func (r *run) makeBundle(ctx context.Context, cacheDir string) error {
	if r.Upstream != labUpstream {
		if err := r.inSandbox(ctx, stageInit); err != nil {
			return err
		}
		r.Report.fact("Asked for", "%s, from the real upstreams", r.Versions)
		file := rackFile{Versions: r.Versions, Features: defaultFeatures}
		return r.createBundle(ctx, file, "--cache-dir", filepath.Join(cacheDir, "accept-downloads"))
	}

	var err error
	if r.Supplies, err = supplies.Gather(ctx, supplies.Needs{Kubernetes: true}); err != nil {
		return err
	}
	r.Versions = r.Versions.or(Versions{Flatcar: r.Supplies.Upstream.Version, Kubernetes: r.Supplies.Kubernetes[0]})
	r.Report.fact("Asked for", "%s, from the lab's upstream", r.Versions)
	return r.inSandbox(ctx, stageLabBundle)
}

// bundleFromLab leaves out the third-party Packages, which the lab's upstream does not have.
func (r *run) bundleFromLab(ctx context.Context, box *sandbox.Sandbox) error {
	addresses, err := upstream.Serve(ctx, sandbox.Appliance.Addr(), r.Supplies.Upstream)
	if err != nil {
		return err
	}
	file := rackFile{Versions: r.Versions, Features: features{TestImage: images.Busybox}, Fingerprint: addresses.FlatcarFingerprint,
		Upstream: &addresses}
	return r.createBundle(ctx, file, "--cache-dir", filepath.Join(box.Dir, "downloads"), "--ipxe-dir", r.Supplies.IPXE)
}

func (r *run) createBundle(ctx context.Context, file rackFile, flags ...string) error {
	// The workers need nothing that the control plane does not.
	first := &machine.Machine{Hardware: machine.Hardware{Name: "cp1", DiskSerial: "ANY"}}
	file.Machines = []rack.Machine{{Machine: first, MACs: []net.HardwareAddr{{0x52, 0x54, 0, 0, 0, 1}}, Address: rack.Endpoint.Addr(), Roles: firstRoles}}
	path := filepath.Join(r.Scratch, "rack.yaml")
	if err := file.write(path); err != nil {
		return err
	}

	progress.Printf("making %s", r.Bundle)
	var said bytes.Buffer
	create := command.New(ctx, r.Pilotlight, append([]string{"bundle", "create", "--file", path, r.Bundle}, flags...)...)
	create.Stderr = io.MultiWriter(os.Stderr, &said)
	if err := create.Run(); err != nil {
		return fmt.Errorf("pilotlight bundle create: %w: %s", err, command.Tail(said.String(), 25))
	}
	return nil
}
