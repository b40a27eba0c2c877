package node

import (
	"context"
	"errors"
	"os"
	"path"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory"
)

// extractFromSysext copies a program out of an image that need not be merged.
func (h Host) extractFromSysext(ctx context.Context, sysext inventory.Sysext, from, to string) error {
	// systemd-dissect overwrites nothing.
	if err := errors.Join(os.MkdirAll(h.Path(path.Dir(to)), 0o755), os.RemoveAll(h.Path(to))); err != nil {
		return err
	}
	if _, err := h.Run(ctx, "systemd-dissect", "--copy-from", h.Path(sysext.Path()), from, h.Path(to)); err != nil {
		return err
	}
	return os.Chmod(h.Path(to), 0o755)
}

// swapSysext merges another version of an extension. Running programs keep the old one.
func (h Host) swapSysext(ctx context.Context, sysext inventory.Sysext) error {
	link := h.Path(sysext.Link())
	before, err := os.Readlink(link)
	if err != nil {
		return err
	}
	if err = h.merge(ctx, link, sysext.Path()); err != nil {
		// A merge that fails leaves no extension at all, not even containerd.
		return errors.Join(err, h.merge(ctx, link, before))
	}
	return nil
}

func (h Host) merge(ctx context.Context, link, image string) error {
	if err := renameio.Symlink(image, link); err != nil {
		return err
	}
	return h.Systemctl(ctx, "restart", "systemd-sysext.service")
}
