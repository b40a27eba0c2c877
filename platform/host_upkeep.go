package platform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/balancer"
	"github.com/pilotlight/pilotlight/platform/internal/etcd"
)

// Running returns the cluster's part in what the machine runs.
func (h Host) Running() inventory.Running {
	return inventory.Running{
		Kubernetes:   h.node().UpgradedTo(),
		Kubeadm:      h.node().KubeadmRanAs(),
		EtcdServers:  h.node().EtcdServers(),
		Certificates: append(h.node().Certificates(), etcd.Certificates(h.host())...),
	}
}

// UpgradeNode takes its control plane, if it has one, and its kubelet to another release.
func (h Host) UpgradeNode(ctx context.Context, step protocol.UpgradeStep) error {
	return h.node().Upgrade(ctx, step)
}

// UpgradeEtcd restarts its member of etcd, stacked or not, from another image.
func (h Host) UpgradeEtcd(ctx context.Context, step protocol.UpgradeStep) error {
	if h.InEtcd() {
		return etcd.Upgrade(ctx, h.host(), step.EtcdImage)
	}
	return h.node().UpgradeEtcd(ctx, step.EtcdImage)
}

// PrepareRestore returns nil once it has what its member of etcd needs to take a snapshot's data.
func (h Host) PrepareRestore(ctx context.Context, image string) error {
	return etcd.PrepareRestore(ctx, h.host(), image)
}

// Refresh renews its certificates, or points its API server at etcd's members.
func (h Host) Refresh(ctx context.Context, step protocol.RefreshStep) error {
	if err := h.host().WriteAll(inventory.EtcdDir, step.EtcdFiles); err != nil {
		return err
	}
	return h.node().Refresh(ctx, step)
}

// Leave stops all that it does for the cluster, for good, and deletes the cluster's keys. Data stays.
func (h Host) Leave(ctx context.Context) error {
	return errors.Join(balancer.Configure(ctx, h.host(), protocol.ConfigureStep{}), h.node().Leave(ctx), etcd.Leave(ctx, h.host()))
}

// StageRestore makes its etcd's next data of a snapshot, and disturbs nothing.
func (h Host) StageRestore(ctx context.Context, step protocol.RestoreStep, snapshot io.Reader) error {
	return etcd.StageRestore(ctx, h.host(), step, snapshot)
}

// StopForRestore returns once its control plane and etcd have stopped.
func (h Host) StopForRestore(ctx context.Context, step protocol.RestoreStep) error {
	if h.InEtcd() {
		if _, err := h.Run(ctx, "systemctl", "stop", inventory.EtcdUnit); err != nil {
			return err
		}
	}
	if step.APIPort == 0 {
		return nil
	}
	if err := h.node().Pause(); err != nil {
		return err
	}
	return errors.Join(awaitClosed(ctx, netip.AddrPortFrom(step.Address, step.APIPort)), awaitClosed(ctx, netip.AddrPortFrom(step.Address, etcd.PeerPort)))
}

func awaitClosed(ctx context.Context, port netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for ; ; time.Sleep(time.Second) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", port.String())
		if ctx.Err() != nil {
			return fmt.Errorf("%s still answers; is the kubelet running?", port)
		} else if err != nil {
			return nil
		}
		conn.Close()
	}
}

// StartRestored puts the staged data in place, and starts what [Host.StopForRestore] stopped.
func (h Host) StartRestored(ctx context.Context, step protocol.RestoreStep) error {
	if _, member := step.Members[step.Name]; member {
		// It may have been restarted, by a power cut, since it was stopped.
		if err := h.StopForRestore(ctx, step); err != nil {
			return err
		}
		if err := etcd.SwapData(h.host()); err != nil {
			return err
		}
	}
	if h.InEtcd() {
		if _, err := h.Run(ctx, "systemctl", "start", inventory.EtcdUnit); err != nil {
			return err
		}
	}
	if step.APIPort == 0 {
		return nil
	}
	return h.node().Resume()
}
