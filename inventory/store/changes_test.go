package store

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
)

// installAll records each machine with an address as installed from the present rack.
func (f *fixture) installAll() {
	for _, m := range f.Rack().Machines {
		if m.Address.IsValid() {
			f.install(m.Name, *plan.InstallationOf(f.Rack(), m, inventory.Disk{Path: "/dev/sda", Serial: m.Disk.Serial}, m.Address, m.MACs[0], f.Snippets))
		}
	}
}

func (f *fixture) startCluster() {
	for _, m := range f.Rack().Topology().ControlPlanes {
		must(f.t, f.Record(m.Name, inventory.EventReady, "ready", func(s *lifecycle.State) error {
			s.InCluster = true
			return nil
		}))
	}
	must(f.t, f.UpdateCluster(func(c *lifecycle.Cluster) error {
		*c = lifecycle.Cluster{Founders: []string{"cp1"}, InitialisedAt: f.clock, Endpoint: f.Rack().Kubernetes.Endpoint}
		return nil
	}))
}

func (f *fixture) plan(oldNew ...string) string {
	changes, err := f.Plan(parse(f.t, example(f.t, oldNew...)))
	must(f.t, err)
	var lines []string
	for _, c := range changes {
		lines = append(lines, fmt.Sprint(c.Effect, " ", c.Field, c.Machines, c.Removed, c.Added))
	}
	return strings.Join(lines, "\n")
}

func TestEachChangeHasItsEffect(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	for _, tc := range []struct{ old, new, want string }{
		{"name: demo", "name: demo # a comment", ""},
		{"os:", "groups: {unused: {labels: {a: b}}}\nos:", "in-place the file's layout[] [] []"},
		{"os:", "labels: {a: ''}\nos:", "in-place labels.a[cp1 w1 w2] [] []"},
		{"os:", "sysctls: {vm.swappiness: 1}\nos:", "in-place sysctls.vm.swappiness[cp1 w1 w2] [] [1]"},
		{"name: w1", "name: w1\n    taints: [{key: a, effect: NoExecute}]", "in-place taints[w1] [] [a:NoExecute]"},
		{"-192.0.2.199", "-192.0.2.150", "in-place network.subnets[192.0.2.0/24].pool[] [192.0.2.100-192.0.2.199] [192.0.2.100-192.0.2.150]"},
		{"[control-plane]", "[control-plane, worker]", "in-place roles[cp1] [] [worker]"},
		{"name: w2", "name: w3", "in-place machines[w2] [dropped from the rack] []\nin-place machines[w3] [] [listed]"},
		{"name: w1", "name: w1\n    disk: {path: /dev/sda}", "in-place disk.path[w1] [] [/dev/sda]"},
		{"name: w1", "name: w1\n    disk: {path: /dev/sdb}", "reinstall disk.path[w1] [] [/dev/sdb]"},
		{"4593.2.5", "4593.2.6", "upgrade os.version[cp1 w1] [4593.2.5] [4593.2.6]\nin-place os.version[w2] [4593.2.5] [4593.2.6]"},
		{"192.0.2.254", "192.0.2.252", "upgrade network.subnets[192.0.2.0/24].gateway[cp1 w1] [192.0.2.254] [192.0.2.252]"},
		{"192.0.2.21", "192.0.2.22", "reinstall address[w1] [192.0.2.21] [192.0.2.22]"},
		{"192.0.2.10\n", "192.0.2.9\n", "in-place kubernetes.endpoint[] [192.0.2.10] [192.0.2.9]"},
		{"00:00:02", "00:00:09", "reinstall macs[w1] [52:54:00:00:00:02] [52:54:00:00:00:09]"},
		{"00:01:02", "00:01:09", "in-place macs[w1] [52:54:00:00:01:02] [52:54:00:00:01:09]"},
		{"name: w1", "name: w1\n    kubelet: {evictionHard: {}}", "in-place kubelet.evictionHard[w1] [] [{}]"},
		{"dhcp: server", "serveNTP: true", ""},
		{"dhcp: server", "serveNTP: false", "upgrade network.serveNTP[cp1 w1] [] [false]"},
		{"name: w1", "name: w1\n    interfaces: {boot: {mtu: 9000}}", "upgrade interfaces.boot.mtu[w1] [] [9000]"},
	} {
		if diff := cmp.Diff(tc.want, f.plan(tc.old, tc.new)); diff != "" {
			t.Errorf("%s:\n%s", tc.new, diff)
		}
	}
}

func TestADiffHidesAProxysLogin(t *testing.T) {
	diff := newFixture(t).plan("os:", "proxy: {http: 'http://token:secret@proxy'}\nos:")
	if !strings.Contains(diff, "http://xxxxx@proxy") || strings.Contains(diff, "token") || strings.Contains(diff, "secret") {
		t.Errorf("got %s", diff)
	}
}

func TestDriftLastsUntilTheFileGoesBack(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	drift := func() []string {
		w1, _ := f.Machine("w1")
		return f.Drift(f.Rack(), w1, f.State("w1")).Fields()
	}
	must(t, f.apply("192.0.2.21", "192.0.2.22\n    hostname: other\n    labels: {a: b}"))
	f.restart()
	if got := fmt.Sprint(drift()); got != "[address hostname]" {
		t.Errorf("got %s", got)
	}
	if w1, _ := f.Machine("w1"); f.Address(w1) != netip.MustParseAddr("192.0.2.21") || !f.State("w1").Installed() || f.State("w1").Permit != nil {
		t.Errorf("w1 is at %s, and %+v", f.Address(w1), f.State("w1"))
	}
	if diff := f.plan(); strings.Contains(diff, "reinstall") {
		t.Errorf("going back:\n%s", diff)
	}
	if must(t, f.apply()); len(drift()) > 0 {
		t.Errorf("got %s", drift())
	}
}

func TestARefusedRackChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	f.startCluster()
	before := asJSON(t, f.Rack())
	for want, change := range map[string][]string{
		"rack.yaml:19: kubernetes.endpoint: cannot change, since the cluster was built with 192.0.2.10": {"192.0.2.10\n", "192.0.2.9\n"},

		"podCIDR: was 10.244.0.0/16 when the cluster was built, and cannot change": {"  endpoint:", "  podCIDR: 10.1.0.0/16\n  endpoint:"},
		"or build a new cluster and move the workloads there":                      {"  endpoint:", "  serviceCIDR: 10.1.0.0/16\n  endpoint:"},
		"kubernetes.version: cannot change":                                        {"kubernetes:\n  version: 1.34.3\n  endpoint: 192.0.2.10\n", ""},
		"the layout of etcd (stacked) cannot change":                               {"name: w1", "name: w1\n    roles: etcd"},
		"machines: cp1 cannot be dropped":                                          {"name: cp1", "name: cp2"},
		"machine cp1: address: cannot change, since the cluster runs on cp1":       {"192.0.2.11", "192.0.2.12"},
		"machine cp1: roles: cannot change": {"[control-plane]", "[worker]", "name: w2",
			"name: w2\n    roles: control-plane"},
		"machine w9: macs[0]: 52:54:00:00:00:02 is installed as w1": {"name: w1", "name: w9"},
		"machine w2: interfaces: w1 is installed with": {"192.0.2.21", "192.0.2.22", "name: w2",
			"name: w2\n    interfaces: {boot: {addresses: 192.0.2.21/24}}"},
		"machine w2: address: w1 is installed with 192.0.2.21": {"192.0.2.21", "192.0.2.22", "name: w2",
			"name: w2\n    address: 192.0.2.21"},
	} {
		wantError(t, f.apply(append(change, "machines:", "machines: # and one harmless change", "-192.0.2.199", "-192.0.2.198")...), want)
	}
	if f.restart(); asJSON(t, f.Rack()) != before {
		t.Error("a refused file was stored")
	}
	must(t, f.apply("name: w2", "name: w3"))
}

func TestAClustersSettingsWaitForAnUpgradeUntilTheFileGoesBack(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	f.startCluster()
	for setting, want := range map[string]string{
		"certSANs: [a.example.com]":           "[{kubernetes.certSANs restart true}]",
		"audit: {}":                           "[{kubernetes.audit restart true}]",
		"kubelet: {maxPods: 9}":               "[{kubernetes.kubelet.maxPods restart true}]",
		"kubelet: {cpuManagerPolicy: static}": "[{kubernetes.kubelet.cpuManagerPolicy reboot true}]",
	} {
		drift := func() plan.Drift {
			cp1, _ := f.Machine("cp1")
			return f.Drift(f.Rack(), cp1, f.State("cp1"))
		}
		must(t, f.apply("  endpoint:", "  "+setting+"\n  endpoint:"))
		if f.restart(); fmt.Sprint(drift()) != want {
			t.Errorf("%s: got %v, want %s", setting, drift(), want)
		}
		if must(t, f.apply()); len(drift())+len(plan.ClusterDrift(f.Rack(), f.Cluster())) > 0 {
			t.Errorf("%s: after going back, got %v", setting, drift())
		}
	}
}

func TestASettingThatFailsTheInitCanBeCorrected(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	must(t, f.UpdateCluster(func(c *lifecycle.Cluster) error {
		c.Founders = []string{"cp1"}
		return nil
	}))
	must(t, f.Record("cp1", inventory.EventJoin, "initialising", func(s *lifecycle.State) error {
		s.BootstrapAt = f.clock
		return nil
	}))
	correction := []string{"  endpoint:", "  apiServerArgs: {v: 2}\n  endpoint:"}
	wantError(t, f.apply(correction...), "cannot change")
	f.Note("cp1", inventory.EventFailed, "init failed")
	must(t, f.apply(correction...))
	wantError(t, f.apply("192.0.2.10\n", "192.0.2.9\n"), "cannot change")
}
