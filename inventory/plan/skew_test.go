package plan

import (
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestEtcdIsNeverTakenBackAMinorVersion(t *testing.T) {
	kubernetes := &inventory.Kubernetes{Version: "1.36.3"}
	const want = "e1 runs etcd 3.7.1, which cannot be downgraded"
	if err := etcdSkew("e1", "3.7.1", kubernetes); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error that says %q", err, want)
	}
	if err := etcdSkew("e1", "3.6.17", kubernetes); err != nil {
		t.Error(err)
	}
}
