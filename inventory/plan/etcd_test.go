package plan

import (
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestEtcdIsNeverTakenBackAMinorVersion(t *testing.T) {
	wantError(t, etcdSkew("e1", "3.7.1", &inventory.Kubernetes{Version: "1.36.3"}), "e1 runs etcd 3.7.1, which cannot be downgraded")
	must(t, etcdSkew("e1", "3.6.17", &inventory.Kubernetes{Version: "1.36.3"}))
}
