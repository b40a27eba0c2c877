package agent

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/inventory"
)

// staging holds the downloads for an install, in the live system's RAM.
type staging struct {
	dir string
	// verified lists the SHA-256 of each asset that is whole.
	verified []string
}

func (s *staging) path(asset inventory.Asset) string {
	return filepath.Join(s.dir, filepath.Base(asset.SHA256+"-"+asset.Name))
}

func (s *staging) fetch(ctx context.Context, appliance *client, assets []inventory.Asset) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	for _, asset := range assets {
		if err := appliance.download(ctx, asset, s.path(asset)); err != nil {
			return err
		}
		s.verified = append(s.verified, asset.SHA256)
	}
	return nil
}
