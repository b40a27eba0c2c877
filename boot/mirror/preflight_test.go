package mirror

import (
	"os"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestPreflightNamesWhatCannotBeHad(t *testing.T) {
	u, opts := newUpstream(t), options(t)
	preflight := func() string { return inventory.Problems(open(t, opts).Preflight(t.Context(), u.rack)).Error() }
	if got := preflight(); got != "" {
		t.Errorf("a rack whose upstream has everything: %s", got)
	}
	if status := open(t, opts).Status(u.rack); status[len(status)-1].Ready {
		t.Errorf("a preflight has stored %s", status[len(status)-1].Name)
	}

	u.rack.OS.Version, u.rack.Kubernetes = "4593.2.99", &inventory.Kubernetes{Version: "1.34.99"}
	got := preflight()
	for _, want := range []string{"warning: os.version: Flatcar 4593.2.99", "404 Not Found",
		"does not list kubernetes-v1.34.99", "kube-apiserver:v1.34.99"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}

	opts.Offline, u.requests = true, 0
	must(t, os.Remove(opts.Executable))
	if got := preflight(); !strings.Contains(got, "--offline forbids") ||
		!strings.Contains(got, "no build of pilotlight") || u.requests > 0 {
		t.Errorf("after %d requests offline: %s", u.requests, got)
	}
}
