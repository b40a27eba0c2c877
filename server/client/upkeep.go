package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/backupfile"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// LeaveOptions say how a machine leaves the cluster.
type LeaveOptions struct {
	// Force goes on where a check would stop to protect pods. Disruption budgets and etcd's quorum still hold.
	Force bool
	// SkipDrain stops the pods without a drain, whatever their disruption budgets say.
	SkipDrain bool
	// Disk, if set, must be the machine's target disk, which a replacement may then erase.
	Disk *inventory.Disk
}

// Replace begins to take a machine out of the cluster, for the same or other
// hardware to take its place. Its status has a Chore until that has ended.
func (c *Client) Replace(ctx context.Context, name string, opts LeaveOptions) (inventory.MachineView, error) {
	return post[inventory.MachineView](ctx, c, machinePath(name)+"/replace", wire.ReplaceRequest{
		RemoveRequest: wire.RemoveRequest{Force: opts.Force, SkipDrain: opts.SkipDrain}, Disk: opts.Disk,
	})
}

// Remove is [Client.Replace], but retires the machine, and erases nothing.
func (c *Client) Remove(ctx context.Context, name string, opts LeaveOptions) (inventory.MachineView, error) {
	return post[inventory.MachineView](ctx, c, machinePath(name)+"/remove", wire.RemoveRequest{Force: opts.Force, SkipDrain: opts.SkipDrain})
}

// PlanUpgrade says what an upgrade would do.
func (c *Client) PlanUpgrade(ctx context.Context) (inventory.UpgradePlan, error) {
	return get[inventory.UpgradePlan](ctx, c, "/upgrade/plan")
}

// StartUpgrade starts or resumes an upgrade, unless its target is no longer the plan's.
func (c *Client) StartUpgrade(
	ctx context.Context, plan inventory.UpgradePlan, opts inventory.UpgradeOptions,
) (inventory.UpgradeStatus, error) {
	return post[inventory.UpgradeStatus](ctx, c, "/upgrade", wire.UpgradeRequest{UpgradeOptions: opts, Target: plan.Target})
}

// PauseUpgrade lets the machines that are being upgraded finish, and begins no more.
func (c *Client) PauseUpgrade(ctx context.Context) (inventory.UpgradeStatus, error) {
	return post[inventory.UpgradeStatus](ctx, c, "/upgrade/pause", nil)
}

// UpgradeStatus returns the latest upgrade, and what is left to do.
func (c *Client) UpgradeStatus(ctx context.Context) (inventory.UpgradeStatus, error) {
	return get[inventory.UpgradeStatus](ctx, c, "/upgrade")
}

// Certificates lists every certificate, with its expiry.
func (c *Client) Certificates(ctx context.Context) ([]inventory.Certificate, error) {
	return list[inventory.Certificate](ctx, c, "/certificates")
}

// RenewCertificates starts a renewal on the named machines, or on all. It returns their names, and does not wait.
func (c *Client) RenewCertificates(ctx context.Context, machines []string) ([]string, error) {
	affected, err := post[wire.Affected](ctx, c, "/certificates/renew", wire.RenewRequest{Machines: machines})
	return affected.Machines, err
}

// EtcdSnapshots lists the snapshots, oldest first.
func (c *Client) EtcdSnapshots(ctx context.Context) ([]inventory.Snapshot, error) {
	return list[inventory.Snapshot](ctx, c, "/snapshots")
}

// TakeEtcdSnapshot returns once the snapshot is stored and verified.
func (c *Client) TakeEtcdSnapshot(ctx context.Context) (inventory.Snapshot, error) {
	return call[inventory.Snapshot](ctx, c, request{method: http.MethodPost, path: "/snapshots", timeout: wire.LongCall})
}

// RestoreEtcd begins to roll the cluster back to a snapshot, and retires the dead machines listed in
// without. It returns the machines that take part, which have a Chore until the restore has ended.
func (c *Client) RestoreEtcd(ctx context.Context, snapshot string, without []string) ([]string, error) {
	affected, err := call[wire.Affected](ctx, c, request{
		method: http.MethodPost, path: "/snapshots/" + url.PathEscape(snapshot) + "/restore",
		body: wire.RestoreRequest{Without: without}, timeout: wire.LongCall,
	})
	return affected.Machines, err
}

// Backup streams an archive of the appliance to out, and verifies it on the way. It holds
// every key in the clear, so out should encrypt. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, out io.Writer) (inventory.Backup, error) {
	ctx, cancel := context.WithTimeout(ctx, wire.LongCall)
	defer cancel()
	response, err := c.send(ctx, request{method: http.MethodPost, path: "/backup"})
	if err != nil {
		return inventory.Backup{}, err
	}
	defer response.Body.Close()
	return backupfile.Relay(out, response.Body)
}
