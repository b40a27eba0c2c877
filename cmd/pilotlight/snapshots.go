package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

func snapshotsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshots",
		Short:   "List, take and restore snapshots of etcd",
		Example: "  pilotlight snapshots\n  pilotlight snapshots take\n  pilotlight snapshots restore etcd-20270101T060000Z.db",
	}
	cmd.AddCommand(snapshotsTakeCommand(), snapshotsRestoreCommand())
	return withList(cmd, (*client.Client).EtcdSnapshots, listLayout[inventory.Snapshot]{
		header:  []string{"NAME", "TAKEN", "SIZE"},
		ifEmpty: "No snapshot has been taken yet.",
		row:     func(t *term.Table, s inventory.Snapshot) { t.Row(s.Name, t.When(s.Time), sizeOf(s.Size)) },
	})
}

func snapshotsTakeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "take", Short: "Take a snapshot of etcd now, and print its name"}
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		snapshot, err := daemon.TakeEtcdSnapshot(cmd.Context())
		if err != nil {
			return err
		}
		if err := printResult(cmd, "%s", snapshot.Name); err != nil || snapshot.Warning == "" {
			return err
		}
		return errors.New("the snapshot is saved, but " + snapshot.Warning)
	})
}

func snapshotsRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore NAME",
		Short: "Roll the whole cluster back to a snapshot",
		Long: "Stop every control plane, give each member of etcd the snapshot's data, and start them again. This also recovers " +
			"an etcd that has permanently lost its quorum: name its dead machines with --without, and replace them afterwards.",
		Example: "  pilotlight snapshots restore etcd-20270101T060000Z.db\n" +
			"  pilotlight snapshots restore etcd-20270101T060000Z.db --without cp1,cp2",
	}
	oneArgument(cmd, fromDaemon((*client.Client).EtcdSnapshots, snapshotNames))
	without := cmd.Flags().StringSlice("without", nil, "control planes and etcd machines that are dead, and are to be retired")
	completeFlag(cmd, "without", machineNames(isListed))
	yesFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		snapshots, err := daemon.EtcdSnapshots(cmd.Context())
		i := slices.Index(snapshotNames(snapshots), args[0])
		if err != nil {
			return err
		} else if i < 0 {
			return fmt.Errorf("there is no snapshot named %q; see `pilotlight snapshots`", args[0])
		}
		if err := confirmRestore(cmd, daemon, snapshots[i], *without); err != nil {
			return err
		}
		names, err := daemon.RestoreEtcd(cmd.Context(), args[0], *without)
		if err != nil {
			return err
		}
		return awaitChores(cmd, inventory.ChoreRestore, names)
	})
}

func confirmRestore(cmd *cobra.Command, daemon *client.Client, snapshot inventory.Snapshot, without []string) error {
	if hasYes(cmd) {
		return nil
	}
	lines := []string{"The Kubernetes API will stop, and forget all that has happened in the last " + term.Age(snapshot.Time) + "."}
	machines, err := daemon.Machines(cmd.Context())
	if err != nil {
		return err
	}
	if late := nodesInstalledAfter(snapshot.Time, machines); len(late) > 0 {
		lines = append(lines, "These machines were installed after the snapshot, and must be replaced afterwards: "+someOf(late)+".")
	}
	if len(without) > 0 {
		lines = append(lines, "These machines will be retired: "+someOf(without)+".")
	}
	for _, name := range without {
		impact, err := daemon.Impact(cmd.Context(), name)
		if err != nil {
			return err
		}
		lines = append(lines, describeImpact(name, impact)...)
	}
	return confirm(cmd, "Restore "+snapshot.Name+"?", "nothing has changed", lines...)
}

func nodesInstalledAfter(taken time.Time, machines []inventory.MachineView) []string {
	return namesOf(collect.Filter(machines, func(m inventory.MachineView) bool {
		return isNode(m) && m.Status.InstalledAt.After(taken) && m.Status.Phase != inventory.PhaseRetired
	}))
}

func snapshotNames(snapshots []inventory.Snapshot) []string {
	return collect.Map(snapshots, func(s inventory.Snapshot) string { return s.Name })
}
