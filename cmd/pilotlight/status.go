package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

// certificateWarning is how long before its expiry a certificate is highlighted.
const certificateWarning = 30 * 24 * time.Hour

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster, its Packages, the assets and the certificates",
		Example: "  pilotlight status\n  pilotlight status -o yaml",
	}
	return withReport(cmd, (*client.Client).Status, showStatus)
}

func showStatus(t *term.Table, status inventory.RackStatus) {
	if status.Name == "" {
		t.Row("The daemon has no rack yet; give it one with `pilotlight apply -f FILE`.")
	} else {
		t.Row("Rack "+status.Name).Paint(0, term.Bold)
	}
	for _, notice := range status.Notices {
		t.Row("Notice: "+notice).Paint(0, term.Yellow)
	}
	if len(status.Silent) > 0 {
		t.Row(fmt.Sprintf("No word from %d machine(s): %s. See `pilotlight machines`.",
			len(status.Silent), someOf(status.Silent))).Paint(0, term.Yellow)
	}
	for _, pool := range status.FullPools {
		t.Row("The pool "+pool.String()+" has no address left.").Paint(0, term.Red)
	}
	parts := partsOf(status)
	t.Section(len(parts), "PART", "READY", "MESSAGE")
	for _, p := range parts {
		partRow(t, p)
	}
	showAssets(t, status.Assets)
	showCertificates(t, status.Certificates)
	t.Section(len(status.Dropped), "PROTOCOL", "MALFORMED OR REFUSED")
	for _, protocol := range slices.Sorted(maps.Keys(status.Dropped)) {
		t.Row(protocol, fmt.Sprint(status.Dropped[protocol]))
	}
}

// A part is the cluster, the platform or a Package.
type part struct {
	name     string
	ready    bool
	message  string
	orphaned bool
}

// partsOf lists the cluster first, and nothing for a rack without Kubernetes.
func partsOf(status inventory.RackStatus) []part {
	if status.Cluster == nil || status.Platform == nil {
		return nil
	}
	parts := []part{
		{name: "Kubernetes", ready: status.Cluster.Ready, message: status.Cluster.Message},
		{name: "platform", ready: status.Platform.Deployed, message: status.Platform.Message},
	}
	for _, p := range status.Platform.Packages {
		parts = append(parts, part{p.Name, p.Ready, p.Summary(), p.Orphaned})
	}
	return parts
}

func partRow(t *term.Table, p part) {
	t.Row(p.name, strconv.FormatBool(p.ready), p.message).Paint(1, readyStyle(p.ready, false))
}

func readyStyle(ready, failed bool) term.Style {
	switch {
	case ready:
		return term.Green
	case failed:
		return term.Red
	}
	return term.Yellow
}

func showAssets(t *term.Table, assets []inventory.AssetStatus) {
	t.Section(len(assets), "ASSET", "READY", "MESSAGE")
	for _, asset := range assets {
		if term.IsDownloading(asset) {
			asset.Message += ": " + term.BytesOf(asset)
		}
		t.Row(asset.Name, strconv.FormatBool(asset.Ready), asset.Message).Paint(1, readyStyle(asset.Ready, asset.Failed))
	}
}

func showCertificates(t *term.Table, certificates []inventory.Certificate) {
	t.Section(len(certificates), "CERTIFICATE", "EXPIRES")
	for _, c := range certificates {
		expires, urgency := expiryOf(t, c)
		if c.Machine != "" {
			c.Name += " on " + c.Machine
		}
		t.Row(c.Name, expires).Paint(1, urgency)
	}
}
