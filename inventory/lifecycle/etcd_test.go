package lifecycle

import (
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestEtcdPassesThroughThePatchThatItsRulesDemand(t *testing.T) {
	for _, tc := range []struct {
		name, from, to, members string
		stacked                 bool
		want                    string
	}{
		{name: "below 3.5.32", from: "1.33.4", to: "1.34.3", members: "3.5.24 3.5.24 3.5.24", want: "3.5.33 3.5.33 3.5.33 3.6.14 3.6.14 3.6.14"},
		{name: "below 3.6.11", from: "1.36.3", to: "1.37.2", members: "3.6.8 3.6.8", want: "3.6.14 3.6.14 3.7.1 3.7.1"},
		{name: "only the last is behind", from: "1.36.3", to: "1.37.2", members: "3.6.11 3.6.14 3.6.10", want: "3.6.14 3.7.1 3.7.1 3.7.1"},
		{name: "a newer pin alone", from: "1.34.3", to: "1.34.3", members: "3.6.5 3.6.14", want: "3.6.14"},
		{name: "newer than the pin", from: "1.34.3", to: "1.35.4", members: "3.6.17"},
		{name: "stacked, with kubeadm to follow", from: "1.33.4", to: "1.34.3", members: "3.5.24 3.5.24", stacked: true, want: "3.5.33 3.5.33"},
		{name: "stacked, all by kubeadm", from: "1.34.3", to: "1.35.4", members: "3.6.5", stacked: true},
		{name: "stacked, a newer pin alone", from: "1.33.4", to: "1.33.4", members: "3.5.24", stacked: true, want: "3.5.33"},
	} {
		k, versions := &inventory.Kubernetes{Version: tc.to}, strings.Fields(tc.members)
		var given []string
		for i := 0; i < len(versions); i++ {
			member := State{EtcdVersion: versions[i], InEtcd: !tc.stacked, InstalledAt: time.Now(),
				Installation: &Installation{Kubernetes: tc.from, Duties: []inventory.Duty{inventory.DutyNode}}}
			// An upgrade always goes to the first member that is due.
			if next := NextEtcd(k, member, k.EtcdVersions()[0], versions); next != "" {
				given, versions[i], i = append(given, next), next, -1
			}
		}
		if got := strings.Join(given, " "); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}
