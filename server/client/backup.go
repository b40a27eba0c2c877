package client

import (
	"context"
	"io"
	"net/http"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/backupfile"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Backup streams an archive of the appliance to out, and verifies it on the way. It holds
// every key in the clear, so out should encrypt. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, out io.Writer) (inventory.Backup, error) {
	ctx, cancel := context.WithTimeout(ctx, wire.LongCall)
	defer cancel()
	response, err := c.send(ctx, request{method: http.MethodPost, path: "/backup"})
	if err != nil {
		return inventory.Backup{}, err
	}
	defer response.Body.Close()
	return backupfile.Relay(out, response.Body)
}
