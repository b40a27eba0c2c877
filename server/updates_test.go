package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestUpdatesAreListedAndMeasuredAndOfflineAsksNobody(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	// The front counts requests, and lists more releases than the upstream behind it, which has every image.
	behind, err := url.Parse(r.edited().Rack.Upstreams.Sysexts)
	must(t, err)
	var requests atomic.Int64
	var broken atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		if broken.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		if request.URL.Path != "/kubernetes/SHA256SUMS" {
			httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, request)
			return
		}
		_, sums := get(t, behind.String()+request.URL.Path)
		for _, version := range []string{"1.34.3", "1.34.9", "1.35.1", "1.36.0", "1.99.0"} {
			fmt.Fprintf(w, "%.64s  kubernetes-v%s-x86-64.raw\n", sums, version)
		}
	}))
	defer front.Close()
	text, err := os.ReadFile(r.opts.RackFile)
	must(t, err)
	must(t, os.WriteFile(r.opts.RackFile, []byte(strings.ReplaceAll(string(text), behind.String(), front.URL)), 0o600))

	// check starts the daemon afresh, and returns the report on Kubernetes and the metrics.
	check := func(want inventory.UpdateCheck, series ...string) (inventory.ComponentUpdates, string) {
		t.Helper()
		reports, err := r.start().Updates(t.Context())
		must(t, err)
		if len(reports) != 2 || reports[0].Check != want || reports[1].Check != want || reports[1].Support.EndsAt.IsZero() {
			t.Fatalf("got %+v", reports)
		}
		series = append(series, `pilotlight_support_end_timestamp_seconds{component="kubernetes"} 1.793145599e+09`)
		return reports[1], r.fetch("GET", r.url+"/metrics", "").want(t, 200, series...).body
	}

	r.opts.Offline = true
	_, metrics := check(inventory.CheckOffline, `pilotlight_updates_check_failed{component="flatcar"} 0`)
	if r.stop(); requests.Load() > 0 || strings.Contains(metrics, "pilotlight_updates_available") {
		t.Errorf("after %d requests offline:\n%s", requests.Load(), metrics)
	}

	r.opts.Offline = false
	report, _ := check(inventory.CheckDone, `pilotlight_updates_available{component="kubernetes",kind="next-minor"} 1`,
		`pilotlight_updates_available{component="flatcar",kind="patch"} 0`, `pilotlight_support_ended{component="flatcar"} 0`)
	var listed []string
	for _, release := range report.Newer {
		listed = append(listed, release.Version, string(release.Kind))
	}
	if got := strings.Join(listed, " "); got != "1.34.9 patch 1.35.1 next-minor 1.36.0 later-minor 1.99.0 unsupported" || requests.Load() == 0 {
		t.Errorf("got %s after %d requests", got, requests.Load())
	}

	r.stop()
	broken.Store(true)
	report, metrics = check(inventory.CheckFailed, `pilotlight_updates_check_failed{component="kubernetes"} 1`)
	if !strings.Contains(report.Message, "502 Bad Gateway") || strings.Contains(metrics, "pilotlight_updates_available") ||
		strings.Contains(metrics, `pilotlight_support_ended{component="flatcar"}`) {
		t.Errorf("got %+v and:\n%s", report, metrics)
	}
}

func TestADiagnosisNamesTheVersionsThatExist(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	_, err := r.Apply(t.Context(), r.edited("1.34.3", "1.34.4"))
	must(t, err)
	const want = "the nearest versions that the upstream has: 1.34.3"
	r.bootLive("w1", blank("A")).expectWait(inventory.PhaseInspecting, want)
	if got := r.status("w1").Diagnosis; got == nil || got.Cause != inventory.CauseAssetMissing || !strings.Contains(fmt.Sprint(*got), want) {
		t.Errorf("got %+v", got)
	}
}
