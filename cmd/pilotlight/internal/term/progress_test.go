package term

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/termtest"
	"github.com/pilotlight/pilotlight/inventory"
)

// fetchInSteps has a download whose total grows, and two that fail alike.
func fetchInSteps(steps int, update func([]inventory.AssetStatus)) {
	for _, flatcar := range []inventory.AssetStatus{
		{Message: "queued"},
		{DoneBytes: 1 << 20},
		{DoneBytes: 2 << 20, TotalBytes: 2 << 20},
		{DoneBytes: 2 << 20, TotalBytes: 4 << 20},
		{Ready: true},
	}[:steps] {
		flatcar.Name = "Flatcar"
		update([]inventory.AssetStatus{
			{Name: "agent", Ready: true}, flatcar,
			{Name: "etcd", Failed: true, Message: "no\x1b route"}, {Name: "pause", Failed: true, Message: "no\x1b route"},
		})
	}
}

func TestDownloadsAsOccasionalLines(t *testing.T) {
	var out bytes.Buffer
	d, now := NewDownloads(&out), time.Now()
	d.now = func() time.Time { return now }
	fetchInSteps(5, func(assets []inventory.AssetStatus) {
		now = now.Add(progressPause / 2)
		d.Update(assets)
		d.Update(assets)
	})
	const want = "etcd and 1 more: failed: no  route\nFlatcar: 1.0 MiB\nFlatcar: 2.0 MiB of 4.0 MiB\nFlatcar: ready\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestDownloadsAsBars(t *testing.T) {
	const failure = "etcd and 1 more: failed: no  route\n"
	for steps, want := range map[int]string{
		4: "Assets: 1 of 4 ready\n[=========>----------]   2.0 MiB of 4.0 MiB   Flatcar\n" + failure,
		5: "Assets: 2 of 4 ready\n" + failure,
	} {
		got := termtest.Shown(t, 80, 24, func(out io.Writer) { fetchInSteps(steps, NewDownloads(out).Update) })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestACaveatOutlastsTheDownloads(t *testing.T) {
	var out bytes.Buffer
	bars := NewDownloads(&out)
	for range 2 {
		bars.Update([]inventory.AssetStatus{{Name: "chart", Ready: true, Message: "list its images"}, {Name: "image", Message: "queued"}})
	}
	bars.Update([]inventory.AssetStatus{{Name: "rack.bundle", Ready: true}})
	if bars.Warn(); out.String() != "warning: list its images\n" {
		t.Errorf("got %q", &out)
	}
}
