package client

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// SupportBundle writes a gzipped tar to out, and returns its index, which names the parts that could not be had.
// After an error, what has been written is incomplete.
func (c *Client) SupportBundle(ctx context.Context, out io.Writer, wanted inventory.SupportRequest) (index inventory.SupportIndex, err error) {
	ctx, cancel := context.WithTimeout(ctx, wire.LongCall)
	defer cancel()
	response, err := c.send(ctx, request{method: http.MethodPost, path: "/support-bundle", body: wanted})
	if err != nil {
		return index, err
	}
	defer response.Body.Close()
	if index, err = readSupportIndex(io.TeeReader(response.Body, out)); err != nil {
		return index, fmt.Errorf("the support bundle was cut short: %w", err)
	}
	return index, nil
}

// readSupportIndex reads to the end, where gzip has its checksum.
func readSupportIndex(bundle io.Reader) (index inventory.SupportIndex, err error) {
	unzipped, err := gzip.NewReader(bundle)
	if err != nil {
		return index, err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return index, err
		}
		if _, name, _ := strings.Cut(header.Name, "/"); name == inventory.SupportIndexFile {
			decodeErr := json.NewDecoder(files).Decode(&index)
			_, err = io.Copy(io.Discard, unzipped)
			return index, cmp.Or(decodeErr, err)
		}
	}
}
