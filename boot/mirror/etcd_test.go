package mirror

import (
	"bytes"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestTheLastReleasesEtcdServesUntilThePinnedOneCanBeHad(t *testing.T) {
	origin, rack, m := serve(t, newRegistry()), newUpstream(t).rack, open(t, options(t))
	k := &inventory.Kubernetes{Version: "1.34.3"}
	rack.Kubernetes, rack.Upstreams.Registries["registry.k8s.io"] = k, origin.URL
	offer := func(images ...string) {
		for _, image := range images {
			publish(t, on(t, origin, strings.TrimPrefix(image, "registry.k8s.io/")))
		}
	}
	offer(append(k.Images(), k.EtcdImage("3.6.5"))...)
	must(t, m.etcdNeeds(rack, "3.6.5")[0].fetch(t.Context())) // as that release did
	if mustSync(t, m, rack); m.EtcdVersion(rack) != "3.6.5" {
		t.Errorf("with only 3.6.5 to be had, the version is %s", m.EtcdVersion(rack))
	}
	must(t, m.RequireImages(rack, inventory.AMD64))
	wantError(t, m.RequireEtcd(rack, "3.5.33"), "etcd:3.5.33-0")

	// A bundle carries the pinned one, and the one through which an upgrade from 1.33 may have to pass.
	offer(k.EtcdImage("3.6.14"), k.EtcdImage("3.5.33"))
	m.Requeue()
	mustSync(t, m, rack)
	offline := airGapped(t)
	_, err := offline.Import(bytes.NewReader(bundleOf(t, m, rack)), "")
	must(t, err)
	if must(t, offline.RequireEtcd(rack, "3.5.33")); offline.EtcdVersion(rack) != "3.6.14" {
		t.Errorf("from a new bundle, the version is %s", offline.EtcdVersion(rack))
	}
}
