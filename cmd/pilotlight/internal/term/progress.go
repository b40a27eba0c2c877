package term

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	barWidth = 22
	// maxFailures leaves a terminal room for other things.
	maxFailures = 2
	// progressPause is the least time between two plain lines about one download.
	progressPause = 10 * time.Second
)

// Downloads shows how assets come in: as bars on a terminal, and as an occasional line
// elsewhere. It draws only within Update, so there is nothing to stop. Print nothing else between updates.
type Downloads struct {
	out    io.Writer
	screen *Screen
	now    func() time.Time
	// printed has the last line about each asset that is not ready.
	printed map[string]printedLine
	// warnings are the messages of assets that are ready all the same.
	warnings []string
}

type printedLine struct {
	text string
	time time.Time
}

// NewDownloads returns a display that writes to out.
func NewDownloads(out io.Writer) *Downloads {
	return &Downloads{out: out, screen: ScreenOf(out), now: time.Now, printed: map[string]printedLine{}}
}

// Update takes all the assets, as often as the caller likes.
func (d *Downloads) Update(assets []inventory.AssetStatus) {
	for _, asset := range assets {
		if asset.Ready && asset.Message != "" && !slices.Contains(d.warnings, asset.Message) {
			d.warnings = append(d.warnings, asset.Message)
		}
	}
	if d.screen != nil {
		d.screen.Draw(func(t *Table) { DownloadRows(t, assets) })
		return
	}
	var failed []inventory.AssetStatus
	for _, asset := range assets {
		last, known := d.printed[asset.Name]
		switch {
		case asset.Ready:
			delete(d.printed, asset.Name)
			if known {
				Linef(d.out, "%s: ready", asset.Name)
			}
		case asset.Failed:
			if asset.Message != last.text {
				failed, d.printed[asset.Name] = append(failed, asset), printedLine{text: asset.Message}
			}
		case IsDownloading(asset) && BytesOf(asset) != last.text && d.now().Sub(last.time) >= progressPause:
			d.printed[asset.Name] = printedLine{BytesOf(asset), d.now()}
			Linef(d.out, "%s: %s", asset.Name, BytesOf(asset))
		default:
			d.printed[asset.Name] = last
		}
	}
	for _, line := range failureLines(failed) {
		Linef(d.out, "%s", line)
	}
}

// Warn prints the assets' warnings. Call it after the last update.
func (d *Downloads) Warn() {
	for _, warning := range d.warnings {
		Linef(d.out, "warning: %s", warning)
	}
}

// DownloadRows adds a count, a bar for each download that is under way, and the failures.
func DownloadRows(t *Table, assets []inventory.AssetStatus) {
	ready := collect.Count(assets, func(asset inventory.AssetStatus) bool { return asset.Ready })
	t.Header(fmt.Sprintf("Assets: %d of %d ready", ready, len(assets)))
	for _, asset := range assets {
		if IsDownloading(asset) {
			t.Row(barOf(asset), BytesOf(asset), asset.Name).Paint(0, Cyan)
		}
	}
	failures := failureLines(assets)
	for _, line := range failures[:min(len(failures), maxFailures)] {
		t.Paragraph(line, Red)
	}
	if len(failures) > maxFailures {
		t.Row(fmt.Sprintf("and %d more failure(s)", len(failures)-maxFailures)).Paint(0, Red)
	}
}

// failureLines has one line for each reason, since a dead upstream fails many assets alike.
func failureLines(assets []inventory.AssetStatus) (lines []string) {
	counts := map[string]int{}
	for _, asset := range assets {
		if asset.Failed {
			counts[asset.Message]++
		}
	}
	for _, asset := range assets {
		if count := counts[asset.Message]; asset.Failed && count > 0 {
			if count > 1 {
				asset.Name += fmt.Sprintf(" and %d more", count-1)
			}
			lines = append(lines, asset.Name+": failed: "+asset.Message)
			delete(counts, asset.Message)
		}
	}
	return lines
}

// IsDownloading reports whether the download of an asset has begun and not ended.
func IsDownloading(asset inventory.AssetStatus) bool {
	return !asset.Ready && !asset.Failed && (asset.DoneBytes > 0 || asset.TotalBytes > 0)
}

// barOf uses mpb's bar without its container, which would contend with a live view for the cursor.
func barOf(asset inventory.AssetStatus) string {
	var bar strings.Builder
	_ = mpb.BarStyle().Build().Fill(&bar, decor.Statistics{AvailableWidth: barWidth, Current: asset.DoneBytes, Total: asset.TotalBytes})
	return bar.String()
}

// BytesOf says how much of an asset has arrived, such as "1.0 MiB of 4.0 MiB".
func BytesOf(asset inventory.AssetStatus) string {
	done := fmt.Sprintf("% .1f", decor.SizeB1024(asset.DoneBytes))
	if asset.TotalBytes < asset.DoneBytes { // The upstream has not said how much there is.
		return done
	}
	return fmt.Sprintf("%s of % .1f", done, decor.SizeB1024(asset.TotalBytes))
}
