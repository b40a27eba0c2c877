package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

const maxLogLineBytes = 64 << 10

// Logs yields the lines of a machine's journal, oldest first, and then an error unless the log was complete. With Follow it goes
// on until ctx ends. A line of more than 64 KiB comes in pieces. The text is the machine's, and may hold terminal escapes.
func (c *Client) Logs(ctx context.Context, name string, query inventory.LogQuery) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		response, err := c.send(ctx, request{method: http.MethodGet, path: machinePath(name) + "/logs?" + logParams(query).Encode()})
		if err != nil {
			yield("", err)
			return
		}
		defer response.Body.Close()
		for lines, continues := bufio.NewReaderSize(response.Body, maxLogLineBytes), false; ; {
			text, isPrefix, err := lines.ReadLine()
			if errors.Is(err, io.EOF) {
				return
			}
			line := string(text)
			if reason, failed := strings.CutPrefix(line, wire.LogCutShort); failed && !continues {
				err = errors.New(reason)
			}
			if err != nil {
				yield("", fmt.Errorf("the log was cut short: %w", cmp.Or(context.Cause(ctx), err)))
				return
			}
			if continues = isPrefix; !yield(line, nil) {
				return
			}
		}
	}
}

func logParams(query inventory.LogQuery) url.Values {
	params := url.Values{}
	if query.Unit != "" {
		params.Set("unit", query.Unit)
	}
	if query.Kernel {
		params.Set("kernel", "true")
	}
	if query.Since != "" {
		params.Set("since", query.Since)
	}
	if query.Lines != nil {
		params.Set("lines", strconv.Itoa(*query.Lines))
	}
	if query.Boot != nil {
		params.Set("boot", strconv.Itoa(*query.Boot))
	}
	if query.Follow {
		params.Set("follow", "true")
	}
	return params
}
