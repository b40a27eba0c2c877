package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// BMC asks a machine's BMC for the power, the health and the latest hardware events. The BMC gets timeout, from 1 to 90 seconds.
func (c *Client) BMC(ctx context.Context, name string, timeout time.Duration) (inventory.BMCStatus, error) {
	return get[inventory.BMCStatus](ctx, c, fmt.Sprintf("%s/bmc?timeoutSeconds=%.0f", machinePath(name), math.Ceil(timeout.Seconds())))
}

// Locate turns the identify light of a machine's chassis on or off.
func (c *Client) Locate(ctx context.Context, name string, on bool) (inventory.LocateStatus, error) {
	return post[inventory.LocateStatus](ctx, c, machinePath(name)+"/locate", inventory.LocateRequest{On: on})
}

// Console is a machine's serial console. One goroutine may write to it while another is in [Console.Copy].
type Console struct{ conn *websocket.Conn }

// Console attaches to a machine's serial console. If another is open it fails with 409, unless takeOver ends that. ctx bounds only the attaching.
func (c *Client) Console(ctx context.Context, name string, takeOver bool) (*Console, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	address := fmt.Sprintf("%s%s%s/console?takeOver=%t", c.url, wire.Prefix, machinePath(name), takeOver)
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{ //nolint:bodyclose // The connection owns the body.
		HTTPClient: &http.Client{Transport: roundTripper(c.do)}, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}},
	})
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	} else if err != nil {
		return nil, err
	}
	return &Console{conn}, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (send roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	return send(request)
}

// Write types at the console.
func (c *Console) Write(input []byte) (n int, err error) {
	for piece := range slices.Chunk(input, 4<<10) {
		if err := c.conn.Write(context.Background(), websocket.MessageBinary, piece); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

// Leave has the daemon end the console, once it has sent the BMC what was written.
func (c *Console) Leave() error {
	return c.conn.Write(context.Background(), websocket.MessageText, []byte("leave"))
}

// Copy writes the console's output to out, and tells notice of lost bytes. It returns nil after [Console.Leave], and otherwise why the console ended.
func (c *Console) Copy(ctx context.Context, out io.Writer, notice func(string)) error {
	for {
		kind, data, err := c.conn.Read(ctx)
		switch closed, isClosed := errors.AsType[websocket.CloseError](err); {
		case isClosed && closed.Code == websocket.StatusNormalClosure:
			return nil
		case isClosed:
			return errors.New("the console has ended: " + closed.Reason)
		case err != nil:
			return fmt.Errorf("the connection to the daemon was lost: %w", err)
		case kind == websocket.MessageText:
			notice(string(data))
		default:
			if _, err := out.Write(data); err != nil {
				return err
			}
		}
	}
}

// Close drops the connection at once.
func (c *Console) Close() error { return c.conn.CloseNow() }
