package client

import (
	"context"
	"fmt"
	"net/url"

	"github.com/pilotlight/pilotlight/inventory"
)

// KeptCRDs lists the CRDs that removed Packages and components have left behind.
func (c *Client) KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error) {
	return list[inventory.KeptCRD](ctx, c, "/crds")
}

// DeleteCRD deletes a kept CRD and every object of its kind. It refuses if there are more than maxObjects.
func (c *Client) DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error) {
	path := fmt.Sprintf("/crds/%s?objects=%d", url.PathEscape(name), maxObjects)
	return del[inventory.KeptCRD](ctx, c, path)
}
