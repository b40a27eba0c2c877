package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

const assetPollInterval = 250 * time.Millisecond

func assetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "assets",
		Short:   "Show and manage the files, charts and images that the rack needs",
		Example: "  pilotlight assets list",
	}
	cmd.AddCommand(assetsListCommand(), assetsSyncCommand(), assetsVerifyCommand(), assetsPruneCommand())
	return cmd
}

func assetsListCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List what the rack needs, and whether it is stored",
		Example: "  pilotlight assets list -o json",
		Args:    cobra.NoArgs,
	}
	formatFlag(cmd, &format)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		assets, err := daemon.Assets(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, format, listOf(assets), func(t *term.Table) {
			t.Header("NAME", "STATE", "SIZE", "MESSAGE")
			for _, asset := range assets {
				switch {
				case asset.Ready:
					t.Row(asset.Name, "ready", sizeOf(asset.StoredBytes), asset.Message).Paint(1, term.Green)
				case asset.Failed:
					t.Row(asset.Name, "failed", "-", asset.Message).Paint(1, term.Red)
				default:
					t.Row(asset.Name, "pending", term.BytesOf(asset), asset.Message)
				}
			}
		})
	})
}

func sizeOf(bytes int64) string {
	if bytes == 0 {
		return "-"
	}
	return fmt.Sprintf("% .1f", decor.SizeB1024(bytes))
}

func assetsSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Fetch what is missing and refresh the tags under images",
		Long: "Fetch what is missing now, look up again each tag under images, and wait for that. Offline, a tag moves to the image in the last bundle. " +
			"By itself the daemon fetches what is missing, with pauses of up to five minutes, and moves no tag.",
		Example: "  pilotlight assets sync",
		Args:    cobra.NoArgs,
	}
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		if err := daemon.SyncAssets(cmd.Context()); err != nil {
			return err
		}
		bars := term.NewDownloads(cmd.ErrOrStderr())
		assets, err := settledAssets(cmd, daemon, bars.Update)
		if err != nil {
			return err
		}
		bars.Warn()
		if missing := lacking(assets); len(missing) > 0 {
			return fmt.Errorf("%d of %d assets are missing", len(missing), len(assets))
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "all %d assets are stored and verified\n", len(assets))
		return err
	})
}

// settledAssets waits until each is ready or has failed.
func settledAssets(cmd *cobra.Command, daemon *client.Client, tell func([]inventory.AssetStatus)) ([]inventory.AssetStatus, error) {
	for {
		status, err := daemon.Status(cmd.Context())
		if err != nil {
			return nil, err
		}
		if tell(status.Assets); !slices.ContainsFunc(status.Assets, func(a inventory.AssetStatus) bool { return !a.Ready && !a.Failed }) {
			return status.Assets, nil
		}
		time.Sleep(assetPollInterval)
	}
}

func lacking(assets []inventory.AssetStatus) []inventory.AssetStatus {
	return slices.DeleteFunc(slices.Clone(assets), func(a inventory.AssetStatus) bool { return a.Ready })
}

func assetsVerifyCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "verify",
		Short:   "Read every stored file, and remove any that is damaged",
		Long:    "Read every stored file against its SHA-256. A damaged one is removed and fetched again, and the exit status is then 1.",
		Example: "  pilotlight assets verify",
		Args:    cobra.NoArgs,
	}
	formatFlag(cmd, &format)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		report, err := daemon.VerifyAssets(cmd.Context())
		if err == nil {
			err = showReport(cmd, format, report, "damaged:", "read")
		}
		if err == nil && len(report.Names) > 0 {
			return errors.New("what was damaged has been removed; `pilotlight assets sync`, or another import of the bundle, brings it back")
		}
		return err
	})
}

func assetsPruneCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Remove what neither the rack nor the cluster uses",
		Long:    "Remove what neither the rack nor the cluster uses, unless it was stored or served in the last day.",
		Example: "  pilotlight assets prune --dry-run",
		Args:    cobra.NoArgs,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would be removed")
	yesFlag(cmd)
	formatFlag(cmd, &format)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		report, err := daemon.PruneAssets(cmd.Context(), true)
		if err != nil {
			return err
		} else if *dryRun || report.Files == 0 {
			return showReport(cmd, format, report, "unused:", "can be removed")
		}
		question := fmt.Sprintf("Remove these %d files, of %s?", report.Files, sizeOf(report.Bytes))
		if err := confirm(cmd, "nothing was removed", append(report.Names, question)...); err != nil {
			return err
		}
		if report, err = daemon.PruneAssets(cmd.Context(), false); err != nil {
			return err
		}
		return showReport(cmd, format, report, "removed:", "removed")
	})
}

func showReport(cmd *cobra.Command, format string, report inventory.AssetReport, ofNames, ofFiles string) error {
	return show(cmd, format, report, func(t *term.Table) {
		for _, name := range report.Names {
			t.Row(ofNames + " " + name)
		}
		t.Row(fmt.Sprintf("%d files %s (% .1f)", report.Files, ofFiles, decor.SizeB1024(report.Bytes)))
	})
}
