package etcd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/host"
	"github.com/pilotlight/pilotlight/platform/internal/pki"
)

// Upgrade restarts the member as the etcd of another image.
func Upgrade(ctx context.Context, h host.Host, image string) error {
	if err := h.Extract(ctx, image, programInImage, inventory.EtcdProgram); err != nil {
		return err
	}
	_, err := h.Run(ctx, "systemctl", "restart", inventory.EtcdUnit)
	return err
}

// Certificates lists the member's, if the machine is one.
func Certificates(h host.Host) []inventory.Certificate {
	return pki.AppendDescribed(nil, "etcd-member", h.Read(path.Join(inventory.EtcdDir, CertFile)))
}

// Leave keeps the machine from starting as a member again. Its data stays.
func Leave(ctx context.Context, h host.Host) error {
	if _, err := os.Stat(h.Path(inventory.EtcdDir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_, err := h.Run(ctx, "systemctl", "stop", inventory.EtcdUnit)
	return errors.Join(err, os.RemoveAll(h.Path(inventory.EtcdDir)))
}
