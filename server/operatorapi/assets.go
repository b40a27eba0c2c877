package operatorapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// unhurried lifts the listener's time limits, for work on gigabytes.
func unhurried(o *huma.Operation) {
	o.Middlewares = append(o.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		_, w := humachi.Unwrap(ctx)
		control, deadline := http.NewResponseController(w), time.Now().Add(wire.LongCall)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
		next(ctx)
	})
}

func (a *API) listAssets(context.Context, *nothing) (wire.List[inventory.AssetStatus], error) {
	return wire.List[inventory.AssetStatus]{Items: a.Assets.List(a.Store.Rack())}, nil
}

func (a *API) syncAssets(ctx context.Context, in *nothing) (wire.List[inventory.AssetStatus], error) {
	a.Assets.RefreshTags()
	a.Fetcher.Sync()
	return a.listAssets(ctx, in)
}

func (a *API) verifyAssets(ctx context.Context, _ *nothing) (inventory.AssetReport, error) {
	defer a.Fetcher.Sync()
	return a.Assets.Verify(ctx)
}

type pruneRequest struct {
	DryRun bool `query:"dryRun" doc:"Only say what would be removed."`
}

func (a *API) pruneAssets(ctx context.Context, in *pruneRequest) (inventory.AssetReport, error) {
	// No rack may come to need an asset between the look at it and its removal.
	a.editing.Lock()
	defer a.editing.Unlock()
	return a.Fetcher.Prune(ctx, in.DryRun)
}

type bundleRequest struct {
	SHA256 string `query:"sha256" pattern:"^[0-9a-fA-F]{64}$" patternDescription:"64 hex digits" doc:"The checksum that the whole bundle must have."`
	body   io.Reader
}

// Resolve takes the body as a stream, where huma would read it all.
func (r *bundleRequest) Resolve(ctx huma.Context) []error {
	r.body = ctx.BodyReader()
	return nil
}

func takesBundle(o *huma.Operation) {
	o.RequestBody = &huma.RequestBody{Required: true, Content: binary("application/x-tar")}
}

func (a *API) importBundle(_ context.Context, in *bundleRequest) (inventory.AssetReport, error) {
	report, err := a.Assets.Import(in.body, in.SHA256)
	if !errors.Is(err, mirror.ErrBadBundle) {
		a.Fetcher.Sync()
	}
	return report, err
}
