package boot

import (
	"context"
	"io"

	"github.com/pilotlight/pilotlight/boot/internal/assets"
	"github.com/pilotlight/pilotlight/inventory"
)

// Reasons why the store is left as it is.
var (
	ErrAssetsBusy = assets.ErrBusy
	ErrBadBundle  = assets.ErrBadBundle
)

// List is [Assets.Status], with sizes.
func (a *Assets) List(rack *inventory.Rack) []inventory.AssetStatus { return a.mirror.List(rack) }

// Resolve returns the version for a rack that says "current". That is looked up only once.
func (a *Assets) Resolve(ctx context.Context, rack *inventory.Rack) (version string, known bool) {
	return a.mirror.Resolve(ctx, rack)
}

// Requeue forgets why downloads have failed, ahead of another sync.
func (a *Assets) Requeue() { a.mirror.Requeue() }

// RefreshTags has the next sync look up again each tag under the rack's images.
func (a *Assets) RefreshTags() { a.mirror.RefreshTags() }

// Verify reads every stored file, and removes the damaged ones.
func (a *Assets) Verify(ctx context.Context) (inventory.AssetReport, error) {
	return a.mirror.Verify(ctx)
}

// Prune removes what is not in use. inCluster lists the cluster's images, and is nil if there is no cluster.
func (a *Assets) Prune(rack *inventory.Rack, inCluster []string, dryRun bool) (inventory.AssetReport, error) {
	return a.mirror.Prune(rack, inCluster, dryRun)
}

// Survey asks the upstreams for all that a rack needs. It is for a store that is thrown away afterwards.
func (a *Assets) Survey(ctx context.Context, rack *inventory.Rack) []inventory.AssetStatus {
	return a.mirror.Survey(ctx, rack)
}

// WriteBundle writes all that a rack needs, which must have been synced.
func (a *Assets) WriteBundle(ctx context.Context, rack *inventory.Rack, out io.Writer, progress func(done, total int64)) error {
	return a.mirror.WriteBundle(ctx, rack, out, progress)
}

// Import verifies a bundle and takes it in, all or nothing. sha256, if not empty, is that of the whole.
func (a *Assets) Import(bundle io.Reader, sha256 string) (inventory.AssetReport, error) {
	return a.mirror.Import(bundle, sha256)
}

// Essentials returns what a backup needs of the store: the text of its index.json, and files by their
// paths below its directory. hasImage is false if ownImage, a result of [Assets.OwnImage], has been lost.
func (a *Assets) Essentials(ownImage string) (index []byte, files []string, hasImage bool) {
	return a.mirror.Essentials(ownImage)
}

// InspectAssets returns what [Assets.Status] would after a start, and writes
// nothing. Whatever a daemon would go on to download is "queued".
func InspectAssets(ctx context.Context, opts AssetOptions, rack *inventory.Rack) ([]inventory.AssetStatus, error) {
	return assets.Inspect(ctx, assets.Options(opts), rack)
}

// ClassifyOwnImage makes public the controllers' image that an earlier release made.
func (a *Assets) ClassifyOwnImage(image string) error { return a.mirror.ClassifyOwnImage(image) }
