package client

import (
	"context"
	"net/url"

	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// ForgetDiscovered takes a machine off the discovery list. If it is still running, it comes back.
func (c *Client) ForgetDiscovered(ctx context.Context, name string) error {
	_, err := del[wire.List[string]](ctx, c, "/discovered/"+url.PathEscape(name))
	return err
}

// ForgetAllDiscovered empties the discovery list, and returns the names that were on it.
func (c *Client) ForgetAllDiscovered(ctx context.Context) ([]string, error) {
	forgotten, err := del[wire.List[string]](ctx, c, "/discovered")
	return forgotten.Items, err
}
