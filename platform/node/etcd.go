package node

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// programInImage is static, as the image has no C library.
const programInImage = "usr/local/bin/etcd"

// InEtcd reports whether the machine has been made a member.
func (h Host) InEtcd() bool { return h.Has(inventory.EtcdConfigPath) }

// StartEtcd makes the machine a member. It never removes data, so it can be repeated.
func (h Host) StartEtcd(ctx context.Context, step protocol.EtcdStep) error {
	if err := h.Systemctl(ctx, "start", "containerd"); err != nil {
		return err
	}
	// In a container of ctr's it would have 1,024 open files, and each API server takes one for each kind of resource.
	if err := h.Extract(ctx, step.Image, programInImage, inventory.EtcdProgram); err != nil {
		return err
	}
	if err := os.MkdirAll(h.Path(inventory.EtcdDataDir), 0o700); err != nil {
		return err
	}
	// The configuration comes last, since the unit takes it to mean that all is there.
	last, first := path.Base(inventory.EtcdConfigPath), maps.Clone(step.Files)
	delete(first, last)
	if err := h.writeAll(inventory.EtcdDir, first); err != nil {
		return err
	}
	if err := h.Write(inventory.EtcdConfigPath, step.Files[last]); err != nil {
		return err
	}
	return h.Systemctl(ctx, "restart", inventory.EtcdUnit)
}

// UpgradeEtcd restarts the machine's member of etcd, stacked or not, from another image.
func (h Host) UpgradeEtcd(ctx context.Context, step protocol.UpgradeStep) error {
	if !h.InEtcd() {
		return h.upgradeStackedEtcd(ctx, step.EtcdImage)
	}
	if err := h.Extract(ctx, step.EtcdImage, programInImage, inventory.EtcdProgram); err != nil {
		return err
	}
	return h.Systemctl(ctx, "restart", inventory.EtcdUnit)
}

// leaveEtcd keeps the machine from starting as a member again. Its data stays.
func (h Host) leaveEtcd(ctx context.Context) error {
	if _, err := os.Stat(h.Path(inventory.EtcdDir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(h.Systemctl(ctx, "stop", inventory.EtcdUnit), os.RemoveAll(h.Path(inventory.EtcdDir)))
}
