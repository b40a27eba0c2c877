package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func snapshotsCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "snapshots",
		Short:   "List, take and restore snapshots of etcd",
		Example: "  pilotlight snapshots\n  pilotlight snapshots take\n  pilotlight snapshots restore etcd-20270101T060000Z.db",
		Args:    cobra.NoArgs,
	}
	formatFlag(cmd, &format)
	cmd.AddCommand(snapshotsTakeCommand(), snapshotsRestoreCommand())
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		snapshots, err := daemon.EtcdSnapshots(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, format, listOf(snapshots), func(t *term.Table) {
			if len(snapshots) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "No snapshot has been taken yet.")
				return
			}
			t.Header("NAME", "TAKEN", "SIZE")
			for _, snapshot := range snapshots {
				t.Row(snapshot.Name, t.When(snapshot.Time), sizeOf(snapshot.Size))
			}
		})
	})
}

func snapshotsTakeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "take", Short: "Take one now, and print its name", Example: "  pilotlight snapshots take", Args: cobra.NoArgs}
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		snapshot, err := daemon.TakeEtcdSnapshot(cmd.Context())
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), snapshot.Name); err != nil || snapshot.Warning == "" {
			return err
		}
		return errors.New("it is saved, but " + snapshot.Warning)
	})
}

func snapshotsRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore NAME",
		Short: "Put the whole cluster back as a snapshot has it",
		Long: "Stop every control plane, give each member of etcd the snapshot's data, and start them again. This also brings\n" +
			"back an etcd that has lost its quorum for good: name its dead machines with --without, and replace them afterwards.",
		Example:           "  pilotlight snapshots restore etcd-20270101T060000Z.db\n  pilotlight snapshots restore etcd-20270101T060000Z.db --without cp1,cp2",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: onlyFirst(fromDaemon(snapshotNames)),
	}
	without := cmd.Flags().StringSlice("without", nil, "control planes and etcd machines that are dead, and are to be retired")
	completeFlag(cmd, "without", machineNames(isListed))
	yesFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		snapshots, err := daemon.EtcdSnapshots(cmd.Context())
		i := slices.IndexFunc(snapshots, func(s inventory.Snapshot) bool { return s.Name == args[0] })
		if err != nil {
			return err
		} else if i < 0 {
			return fmt.Errorf("there is no snapshot named %q; see `pilotlight snapshots`", args[0])
		}
		lines := []string{
			fmt.Sprintf("The Kubernetes API will stop, and forget all that has happened in the last %s.", term.Age(snapshots[i].Time)),
		}
		machines, err := daemon.Machines(cmd.Context())
		if err != nil {
			return err
		}
		if late := nodesInstalledAfter(snapshots[i].Time, machines); len(late) > 0 {
			lines = append(lines, "These machines were installed after the snapshot, and must be replaced afterwards: "+someOf(late)+".")
		}
		if len(*without) > 0 {
			impact, err := impactOf(cmd, daemon, *without...)
			if err != nil {
				return err
			}
			lines = append(append(lines, "These machines will be retired: "+someOf(*without)+"."), impact...)
		}
		if err := confirm(cmd, "nothing has changed", append(lines, "Restore it?")...); err != nil {
			return err
		}
		names, err := daemon.RestoreEtcd(cmd.Context(), args[0], *without)
		if err != nil {
			return err
		}
		return awaitChores(cmd, inventory.ChoreRestore, names)
	})
}

func nodesInstalledAfter(taken time.Time, machines []inventory.MachineView) (names []string) {
	for _, m := range machines {
		isNode := m.Has(inventory.Worker) || m.Has(inventory.ControlPlane)
		if isNode && m.Status.InstalledAt.After(taken) && m.Status.Phase != inventory.PhaseRetired {
			names = append(names, m.Name)
		}
	}
	return names
}

func snapshotNames(ctx context.Context, daemon *client.Client) (names []string) {
	snapshots, _ := daemon.EtcdSnapshots(ctx)
	for _, snapshot := range snapshots {
		names = append(names, snapshot.Name)
	}
	return names
}
