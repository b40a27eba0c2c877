package boot

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/pilotlight/pilotlight/boot/internal/assets"
	"github.com/pilotlight/pilotlight/inventory"
)

// AssetOptions say where assets are kept, and where some come from.
type AssetOptions struct {
	Dir string
	// Executable is the binary that nodes run as their agent and controllers.
	Executable string
	// IPXEDir, if set, is the only source of iPXE.
	IPXEDir string
	// Offline forbids contacting any upstream.
	Offline bool
	Charts  inventory.ChartReader
	Log     *slog.Logger
}

// Assets is the appliance's verified copy of everything that machines download.
type Assets struct {
	mirror *assets.Mirror
}

// OpenAssets opens the store. It contacts no upstream.
func OpenAssets(opts AssetOptions) (*Assets, error) {
	mirror, err := assets.Open(assets.Options(opts))
	if err != nil {
		return nil, err
	}
	return &Assets{mirror}, nil
}

// Sync tries once to fetch what the rack lacks, and reports whether nothing is
// missing now. Calls must not overlap.
func (a *Assets) Sync(ctx context.Context, rack *inventory.Rack) (complete bool) {
	return a.mirror.Sync(ctx, rack)
}

// Preflight warns of what the rack needs, and neither the store nor an upstream has.
func (a *Assets) Preflight(ctx context.Context, rack *inventory.Rack) []inventory.Problem {
	return a.mirror.Preflight(ctx, rack)
}

// Status says how each thing that the rack needs stands.
func (a *Assets) Status(rack *inventory.Rack) []inventory.AssetStatus { return a.mirror.Status(rack) }

// Payload returns the files for a live boot and an install, or says which is missing.
func (a *Assets) Payload(rack *inventory.Rack, arch inventory.Arch) (inventory.Payload, error) {
	return a.mirror.Payload(rack, arch)
}

// UpdatePayload returns the file that takes an installed machine to the rack's release, or says why it is missing.
func (a *Assets) UpdatePayload(rack *inventory.Rack, arch inventory.Arch) (inventory.Asset, error) {
	return a.mirror.Update(rack, arch)
}

// Agent returns the daemon's own build for an architecture, or says why it is missing.
func (a *Assets) Agent(arch inventory.Arch) (inventory.Asset, error) { return a.mirror.Agent(arch) }

// Sysexts returns a machine's system extensions, or says which is missing.
func (a *Assets) Sysexts(rack *inventory.Rack, m inventory.Machine) ([]inventory.Sysext, error) {
	return a.mirror.Sysexts(rack, m)
}

// CheckSysexts names the first of a machine's extensions that is stored and cannot work.
func (a *Assets) CheckSysexts(rack *inventory.Rack, m inventory.Machine) error {
	return a.mirror.CheckSysexts(rack, m)
}

// SysextUpdate returns the payload that takes an official extension to the rack's release, and how its download stands.
func (a *Assets) SysextUpdate(rack *inventory.Rack, arch inventory.Arch, name string) (inventory.Asset, inventory.AssetStatus) {
	return a.mirror.SysextUpdate(rack, arch, name)
}

// SetEnabledSysexts names official extensions whose update payloads are needed, beside those that the rack lists.
func (a *Assets) SetEnabledSysexts(names map[inventory.Arch][]string) {
	a.mirror.SetEnabledSysexts(names)
}

// SysextsByName returns a machine's system extensions, with the names that their files would have.
func SysextsByName(rack *inventory.Rack, m inventory.Machine) []inventory.Sysext {
	return assets.SysextsByName(rack, m)
}

// RequireImages says which of kubeadm's images is missing, if any.
func (a *Assets) RequireImages(rack *inventory.Rack, arch inventory.Arch) error {
	return a.mirror.RequireImages(rack, arch)
}

// EtcdVersion returns the rack's pinned version of etcd or, while only an earlier release's is stored, that one.
func (a *Assets) EtcdVersion(rack *inventory.Rack) string { return a.mirror.EtcdVersion(rack) }

// RequireEtcd says why the image of a version of etcd is missing, if it is.
func (a *Assets) RequireEtcd(rack *inventory.Rack, version string) error {
	return a.mirror.RequireEtcd(rack, version)
}

// Chart returns the archive of one of the rack's charts, or says why it is missing.
func (a *Assets) Chart(rack *inventory.Rack, c inventory.Chart) ([]byte, error) {
	return a.mirror.Chart(rack, c)
}

// ChartImages lists what the charts of the rack that was last synced name.
func (a *Assets) ChartImages() []string { return a.mirror.ChartImages() }

// PublishOwnImage pushes an image of the executable to a repository, and returns its reference there.
func PublishOwnImage(ctx context.Context, executable, repository string) (string, error) {
	return assets.PublishOwnImage(ctx, executable, repository)
}

// OwnImage puts an image of the executable in the registry, and returns its reference.
func (a *Assets) OwnImage() (string, error) { return a.mirror.OwnImage() }

// Files serves each asset at its [inventory.Asset.URLPath].
func (a *Assets) Files() http.Handler { return a.mirror.Files() }

// RegistryClient is who asks the registry.
type RegistryClient = assets.Client

// Registry serves the rack's images and charts, read-only, under /v2/.
func (a *Assets) Registry(rack func() *inventory.Rack, clientOf func(*http.Request) RegistryClient) http.Handler {
	return a.mirror.Registry(rack, clientOf)
}
