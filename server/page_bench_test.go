package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

const largeRack = 1000

// noteWhenUsable resolves window.usable to the milliseconds from the navigation
// until so many elements are on the page, and that has been painted.
const noteWhenUsable = `window.usable = new Promise(resolve => {
	const look = () => document.querySelectorAll(%q).length == %d
		? requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
		: requestAnimationFrame(look);
	look();
})`

// storeLargeRack leaves machines in every phase up to installed, one in twenty of them stuck.
func storeLargeRack(dataDir string, size int, nameFormat string) error {
	var text strings.Builder
	text.WriteString("apiVersion: pilotlight/v1\nkind: Rack\nname: large\nos: {channel: stable, version: 4593.2.5}\n" +
		"network: {dhcp: server, subnets: [{cidr: 10.0.0.0/16, gateway: 10.0.0.1}]}\nmachines:\n")
	for i := range size {
		fmt.Fprintf(&text, "  - {name: %s, macs: ['52:54:00:ab:%02x:%02x'], address: 10.0.%d.%d}\n",
			fmt.Sprintf(nameFormat, i), i/250, i%250, 1+i/250, 1+i%250)
	}
	file, err := rackfile.Parse([]byte(text.String()))
	if err != nil {
		return err
	}
	db, err := store.Open(filepath.Join(dataDir, "inventory.db"), slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	_, err = db.Apply(file)
	report := func(state *lifecycle.State) error {
		state.AgentKey = strings.Repeat("0f", 32)
		state.Hardware = &inventory.Hardware{
			Vendor: "Supermicro", Product: "SYS-120C-TN10R", CPUs: 64, MemoryBytes: 256 << 30, Disks: []inventory.Disk{blank(pinnedSerial)},
			NICs: []inventory.NIC{{Name: "eno1", MAC: inventory.MAC{2}, Carrier: true}, {Name: "eno2", MAC: inventory.MAC{4}}},
		}
		return nil
	}
	for i, m := range file.Rack.Machines {
		way := []inventory.Event{inventory.EventEnrolled, inventory.EventInstall, inventory.EventInstalled}[:min(i%20, 3)]
		if i%20 == 19 {
			way[2] = inventory.EventFailed
		}
		for _, event := range way {
			err = errors.Join(err, db.Record(m.Name, event, "it has come to the step "+string(event), report))
		}
	}
	return errors.Join(err, db.Close())
}

func serveLargeRack(b *testing.B) string { return serveRackOf(b, largeRack, "node%d") }

// serveRackOf runs a daemon that answers no machine and asks no upstream, and returns its URL.
func serveRackOf(b testing.TB, size int, nameFormat string) string {
	opts := Options{DataDir: b.TempDir(), Listen: "127.0.0.1:0", Offline: true, Log: slog.New(slog.DiscardHandler)}
	if err := storeLargeRack(opts.DataDir, size, nameFormat); err != nil {
		b.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- Run(b.Context(), opts) }()
	b.Cleanup(func() {
		if err := <-done; err != nil {
			b.Error(err)
		}
	})
	for deadline := time.Now().Add(pageLimit); len(done) == 0 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if url, err := os.ReadFile(filepath.Join(opts.DataDir, wire.URLFile)); err == nil {
			return strings.TrimSpace(string(url))
		}
	}
	b.Fatal("the daemon did not start")
	return ""
}

func BenchmarkPageWith1000Machines(b *testing.B) {
	benchmarkPage(b, "/", "#cards > li, #tiles > li", largeRack)
}

func BenchmarkTableWith1000Machines(b *testing.B) {
	benchmarkPage(b, "/?layout=table&sort=-mac", "#rows > tr", 50)
}

func benchmarkPage(b *testing.B, path, selector string, count int) {
	tab := newBrowser(b)
	url := serveLargeRack(b)
	run(tab, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, cacheErr := chromedp.Call(ctx, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true})
		_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument,
			page.AddScriptToEvaluateOnNewDocumentParams{Source: fmt.Sprintf(noteWhenUsable, selector, count)})
		return errors.Join(cacheErr, err)
	}))
	var total, worst float64
	for b.Loop() {
		tab.open(url + path)
		took := evaluate[float64](tab, "window.usable")
		total, worst = total+took, max(worst, took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total/float64(b.N), "ms/load")
	b.ReportMetric(worst, "worst-ms/load")
	tab.wantQuiet(url)
}
