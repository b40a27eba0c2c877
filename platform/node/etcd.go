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
	"github.com/pilotlight/pilotlight/platform/internal/pki"
)

// programInImage is static, as the image has no C library.
const programInImage = "usr/local/bin/etcd"

// InEtcd reports whether the machine has been made a member.
func (h Host) InEtcd() bool { return h.Has(inventory.EtcdConfigPath) }

// StartEtcd makes the machine a member. It never removes data, so it can be repeated.
func (h Host) StartEtcd(ctx context.Context, step protocol.EtcdStep) error {
	if _, err := h.Run(ctx, "systemctl", "start", "containerd"); err != nil {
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
	_, err := h.Run(ctx, "systemctl", "restart", inventory.EtcdUnit)
	return err
}

// upgradeEtcdMember restarts the member as the etcd of another image.
func (h Host) upgradeEtcdMember(ctx context.Context, image string) error {
	if err := h.Extract(ctx, image, programInImage, inventory.EtcdProgram); err != nil {
		return err
	}
	_, err := h.Run(ctx, "systemctl", "restart", inventory.EtcdUnit)
	return err
}

// etcdCertificates lists the member's, if the machine is one.
func (h Host) etcdCertificates() []inventory.Certificate {
	return pki.AppendDescribed(nil, "etcd-member", h.Read(path.Join(inventory.EtcdDir, protocol.EtcdCertFile)))
}

// leaveEtcd keeps the machine from starting as a member again. Its data stays.
func (h Host) leaveEtcd(ctx context.Context) error {
	if _, err := os.Stat(h.Path(inventory.EtcdDir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_, err := h.Run(ctx, "systemctl", "stop", inventory.EtcdUnit)
	return errors.Join(err, os.RemoveAll(h.Path(inventory.EtcdDir)))
}
