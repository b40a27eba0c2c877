package client

import (
	"context"

	"github.com/pilotlight/pilotlight/inventory"
)

// Updates lists the newer releases of Flatcar and Kubernetes, and how their support stands. It may wait 20 s for the upstreams.
func (c *Client) Updates(ctx context.Context) ([]inventory.ComponentUpdates, error) {
	return list[inventory.ComponentUpdates](ctx, c, "/updates")
}
