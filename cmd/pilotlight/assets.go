package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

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
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List what the rack needs, and whether it is stored",
		Example: "  pilotlight assets list -o json",
	}
	return withList(cmd, (*client.Client).Assets, listLayout[inventory.AssetStatus]{
		header: []string{"NAME", "STATE", "SIZE", "MESSAGE"},
		row: func(t *term.Table, asset inventory.AssetStatus) {
			switch {
			case asset.Ready:
				t.Row(asset.Name, "ready", sizeOf(asset.StoredBytes), asset.Message).Paint(1, term.Green)
			case asset.Failed:
				t.Row(asset.Name, "failed", "-", asset.Message).Paint(1, term.Red)
			default:
				t.Row(asset.Name, "pending", term.BytesOf(asset), asset.Message)
			}
		},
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
		Long: "Fetch what is missing now, resolve each tag under images again, and wait for both. Offline, a tag moves to the image in " +
			"the last bundle. Without this command the daemon retries what is missing at least every five minutes, and moves no tag.",
	}
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		if err := daemon.SyncAssets(cmd.Context()); err != nil {
			return err
		}
		bars := term.NewDownloads(cmd.ErrOrStderr())
		var assets []inventory.AssetStatus
		err := follow(cmd, io.Discard, func(rack rackUpdate) (bool, error) {
			assets = rack.Status.Assets
			bars.Update(assets)
			return !slices.ContainsFunc(assets, func(a inventory.AssetStatus) bool { return !a.Ready && !a.Failed }), rack.connErr
		})
		if err != nil {
			return err
		}
		bars.Warn()
		if missing := missingAssets(assets); len(missing) > 0 {
			return fmt.Errorf("%d of %d assets are missing; `pilotlight assets list` says why", len(missing), len(assets))
		}
		return printResult(cmd, "all %d assets are stored and verified", len(assets))
	})
}

func missingAssets(assets []inventory.AssetStatus) []inventory.AssetStatus {
	return collect.Filter(assets, func(a inventory.AssetStatus) bool { return !a.Ready })
}

func assetsVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Read every stored file, and remove any that is damaged",
		Long:  "Check every stored file against its SHA-256. A damaged file is removed and fetched again, and the exit status is then 1.",
	}
	formatFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		report, err := daemon.VerifyAssets(cmd.Context())
		if err == nil {
			err = showAssetReport(cmd, report, "damaged:", "read")
		}
		if err == nil && len(report.Names) > 0 {
			return errors.New("the damaged files were removed; run `pilotlight assets sync`, or import the bundle again")
		}
		return err
	})
}

func assetsPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Remove what neither the rack nor the cluster uses",
		Long:    "Remove what neither the rack nor the cluster uses, unless it was stored or served in the last day.",
		Example: "  pilotlight assets prune --dry-run",
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would be removed")
	yesFlag(cmd)
	formatFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		report, err := daemon.PruneAssets(cmd.Context(), true)
		if err != nil {
			return err
		} else if *dryRun || report.Files == 0 {
			return showAssetReport(cmd, report, "unused:", "can be removed")
		}
		question := fmt.Sprintf("Remove these %d files, of %s?", report.Files, sizeOf(report.Bytes))
		if err := confirm(cmd, question, "nothing was removed", report.Names...); err != nil {
			return err
		}
		if report, err = daemon.PruneAssets(cmd.Context(), false); err != nil {
			return err
		}
		return showAssetReport(cmd, report, "removed:", "removed")
	})
}

func showAssetReport(cmd *cobra.Command, report inventory.AssetReport, label, outcome string) error {
	return show(cmd, report, func(t *term.Table) {
		for _, name := range report.Names {
			t.Row(label + " " + name)
		}
		t.Row(fmt.Sprintf("%d files %s (% .1f)", report.Files, outcome, decor.SizeB1024(report.Bytes)))
	})
}
