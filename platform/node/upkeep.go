package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Running returns the cluster's part in what the machine runs.
func (h Host) Running() inventory.Running {
	return inventory.Running{
		Kubernetes:   h.Read(versionMarker),
		Kubeadm:      h.Read(kubeadmMarker),
		EtcdServers:  h.etcdServers(),
		Certificates: h.certificates(),
	}
}

// Leave stops all that the machine does for the cluster, for good, and deletes the cluster's keys. Data stays.
func (h Host) Leave(ctx context.Context) error {
	return errors.Join(h.Balance(ctx, protocol.ConfigureStep{}), h.leaveKubernetes(ctx), h.leaveEtcd(ctx))
}

// StopForRestore returns once the machine's control plane and etcd have stopped.
func (h Host) StopForRestore(ctx context.Context, step protocol.RestoreStep) error {
	if h.InEtcd() {
		if err := h.Systemctl(ctx, "stop", inventory.EtcdUnit); err != nil {
			return err
		}
	}
	if step.APIPort == 0 {
		return nil
	}
	if err := h.moveManifests(manifestDir, pausedDir); err != nil {
		return err
	}
	return errors.Join(awaitClosed(ctx, netip.AddrPortFrom(step.Address, step.APIPort)),
		awaitClosed(ctx, netip.AddrPortFrom(step.Address, protocol.EtcdPeerPort)))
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
		if err := h.swapEtcdData(); err != nil {
			return err
		}
	}
	if h.InEtcd() {
		if err := h.Systemctl(ctx, "start", inventory.EtcdUnit); err != nil {
			return err
		}
	}
	if step.APIPort == 0 {
		return nil
	}
	return h.moveManifests(pausedDir, manifestDir)
}
