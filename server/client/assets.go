package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Assets lists what the rack needs, with the size of what is stored.
func (c *Client) Assets(ctx context.Context) ([]inventory.AssetStatus, error) {
	return list[inventory.AssetStatus](ctx, c, "/assets")
}

// SyncAssets has the daemon try again, now, whatever is missing. It does not wait for that.
func (c *Client) SyncAssets(ctx context.Context) error {
	_, err := post[wire.List[inventory.AssetStatus]](ctx, c, "/assets/sync", nil)
	return err
}

// VerifyAssets has every stored file read. The report names the damaged ones, which are removed.
func (c *Client) VerifyAssets(ctx context.Context) (inventory.AssetReport, error) {
	return call[inventory.AssetReport](ctx, c, request{method: http.MethodPost, path: "/assets/verify", timeout: wire.LongCall})
}

// PruneAssets removes what is not in use or, in a dry run, says what that is.
func (c *Client) PruneAssets(ctx context.Context, dryRun bool) (inventory.AssetReport, error) {
	return post[inventory.AssetReport](ctx, c, "/assets/prune?dryRun="+strconv.FormatBool(dryRun), nil)
}

// ImportBundle streams a bundle to the daemon. sha256, if not empty, is the checksum that it must have.
func (c *Client) ImportBundle(ctx context.Context, bundle io.Reader, sha256 string) (inventory.AssetReport, error) {
	path := "/assets/bundle?sha256=" + url.QueryEscape(sha256)
	return call[inventory.AssetReport](ctx, c, request{method: http.MethodPost, path: path, body: bundle, timeout: wire.LongCall})
}
