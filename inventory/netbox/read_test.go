package netbox

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

var amsterdamA1 = Selection{Sites: []string{"ams1"}, Racks: []string{"A1"}}

// describe reads, and returns a line for each host, port and note.
func describe(t *testing.T, server Server, selection Selection) string {
	t.Helper()
	found, skipped, err := Read(t.Context(), server, selection)
	if err != nil {
		t.Fatal(err)
	}
	texts := func(values []hosts.Value) []string {
		return collect.Map(values, func(v hosts.Value) string { return v.Text })
	}
	out := "\n"
	for _, h := range found {
		out += fmt.Sprintf("%s roles=%v tags=%v serial=%s address=%s bmc=%s \n",
			h.Name.Text, texts(h.Roles), texts(h.Tags), h.Serial.Text, h.Address.Text, h.BMC.Address.Text)
		for _, p := range h.Ports {
			out += fmt.Sprintf("  %s macs=%v lag=%s parent=%s untagged=%d tagged=%v mtu=%d ips=%v bmc=%v \n",
				p.Name, texts(p.MACs), p.LAG, p.Parent, p.UntaggedVLAN, p.TaggedVLANs, p.MTU, texts(p.Addresses), p.ManagementOnly)
		}
	}
	for _, note := range skipped {
		out += note.String() + "\n"
	}
	return strings.ReplaceAll(regexp.MustCompile(`\w+=(\[\]|0|false)? `).ReplaceAllString(out, ""), " \n", "\n")
}

func TestEveryReleaseAndPageSizeGivesTheSameRack(t *testing.T) {
	const want = `
cp1 roles=[control-plane] tags=[k8s] serial=SN1 address=10.10.0.11/16 bmc=10.99.0.11/16
  bond0 untagged=10 tagged=[20] mtu=9000 ips=[10.10.0.11/16]
  eno1 macs=[52:54:00:01:00:01] lag=bond0
  eno2 macs=[52:54:00:02:00:01] lag=bond0
  bond0.20 parent=bond0 untagged=20 ips=[10.20.0.11/16]
  idrac macs=[52:54:00:03:00:01] ips=[10.99.0.11/16] bmc=true
w1 roles=[server] tags=[gpu k8s] serial=SN2 address=10.10.0.12/16 bmc=10.99.0.12/16
  bond0 untagged=10 tagged=[20] mtu=9000 ips=[10.10.0.12/16]
  eno1 macs=[52:54:00:01:00:02] lag=bond0
  eno2 macs=[52:54:00:02:00:02] lag=bond0
  bond0.20 parent=bond0 untagged=20 ips=[10.20.0.12/16]
  idrac macs=[52:54:00:03:00:02] ips=[10.99.0.12/16] bmc=true
tor1 roles=[tor-switch]
  Ethernet1 macs=[52:54:00:FF:00:01]
NetBox: device old1 (#1000008): old1 is skipped: its status is offline
NetBox: device #1000010: #1000010 is skipped: it has no name
NetBox: device pdu1 (#1000006): pdu1 is skipped: it has no interfaces
`
	for _, release := range []string{"3.7", "4.1", "4.2", "4.6"} {
		for _, size := range []int{1, 3, 1000} {
			m := newMock(release)
			m.maxPageSize = size
			m.withRacks()
			if diff := cmp.Diff(want, describe(t, serve(t, m), amsterdamA1)); diff != "" {
				t.Errorf("NetBox %s, %d a page: %s", release, size, diff)
			}
			byOffset := collect.Count(m.exchanges, func(e exchange) bool { return e.query.Has("offset") })
			if (byOffset > 0) != (release < "4.6" && size < 1000) {
				t.Errorf("NetBox %s, %d a page: %d requests have an offset", release, size, byOffset)
			}
		}
	}
}

func TestOddServers(t *testing.T) {
	const want = `
shared-nic roles=[server] address=10.10.1.1/16 bmc=10.99.1.1/16
  eno1 macs=[52:54:00:AA:00:01] ips=[10.10.1.1/16 2001:db8::1/64]
bmc-is-primary roles=[server]
  eno1 macs=[52:54:00:AA:00:03]
  ilo ips=[10.99.1.2/16] bmc=true
unmarked roles=[server] bmc=10.99.1.3/16
  eno1 macs=[52:54:00:AA:00:04]
  eno2
  ipmi ips=[10.99.1.3/16] bmc=true
NetBox: device twin (#1000006): twin is skipped: another device has the same name; rename one, or choose fewer devices
NetBox: device Twin (#1000008): Twin is skipped: another device has the same name; rename one, or choose fewer devices
NetBox: device shared-nic (#1000000), interface eno1: 10.10.1.100/16 is a shared address, with the role "vip"
NetBox: device shared-nic (#1000000), interface eno1: 10.10.1.101/16 has the status "deprecated"
NetBox: device shared-nic (#1000000), interface eno2.30: the interface's parent is disabled or not on this device
NetBox: device shared-nic (#1000000), interface lo: the interface is neither a NIC, nor a LAG, nor a VLAN with a parent
NetBox: device shared-nic (#1000000): disabled interfaces: eno2
NetBox: device bmc-is-primary (#1000002): the primary address 10.99.1.2/16 is the BMC's or was left out, so it is not the machine's address
NetBox: device unmarked (#1000004), interface eno2: the interface has several MACs; make one of them primary
`
	m := newMock("4.6")
	m.withOddServers(m.rack("A1", m.named("dcim/sites/", "Amsterdam 1", "ams1")))
	if diff := cmp.Diff(want, describe(t, serve(t, m), amsterdamA1)); diff != "" {
		t.Error(diff)
	}
}

func TestSelection(t *testing.T) {
	m := newMock("4.6")
	m.withRacks()
	server := serve(t, m)
	type words = []string
	for _, tc := range []struct {
		selection Selection
		want      string
	}{
		{Selection{Sites: words{"frankfurt 1"}}, `^w9$`},
		{Selection{Sites: words{"fra1"}, Racks: words{"a1"}}, `^w9$`},
		{Selection{Racks: words{"id:1000002"}}, `^w9$`},
		{Selection{Sites: words{"ams1", "fra1"}, Tags: words{"gpu"}}, `^w1 w9$`},
		{Selection{Tags: words{"Kubernetes", "gpu"}}, `^w1$`},
		{Selection{}, `--site, --rack or --tag`},
		{Selection{Sites: words{"ams2"}}, `no site with the slug or name "ams2"`},
		{Selection{Tags: words{"tpu"}}, `no tag with the slug or name "tpu"`},
		{Selection{Racks: words{"B1"}}, `no rack "B1"`},
		{Selection{Sites: words{"ams1"}, Racks: words{"id:1000002"}}, `no rack "id:1000002" at that site`},
		{Selection{Racks: words{"A1"}}, `2 racks called "A1"; add --site, .* id:1000000 at "ams1", id:1000002 at "fra1"$`},
		{Selection{Sites: words{""}}, `--site is empty`},
		{Selection{Racks: words{" "}}, `--rack is empty`},
		{Selection{Tags: words{"unused"}}, `no device that matches`},
	} {
		found, _, err := Read(t.Context(), server, tc.selection)
		got := strings.Join(collect.Map(found, func(h hosts.Host) string { return h.Name.Text }), " ")
		if err != nil {
			got = err.Error()
		}
		if !regexp.MustCompile(tc.want).MatchString(got) {
			t.Errorf("%+v: got %q, want %s", tc.selection, got, tc.want)
		}
	}
}

func TestRequestsAreFew(t *testing.T) {
	for devices, requests := range map[int]int{40: 4, 2000: 23} {
		m := newMock("4.2")
		rack := m.rack("B2", m.named("dcim/sites/", "Amsterdam 1", "ams1"))
		for n := range devices {
			m.bonded(n, fmt.Sprint("w", n), "server", rack)
		}
		found, _, err := Read(t.Context(), serve(t, m), Selection{Racks: []string{"B2"}})
		whole := collect.Count(found, func(h hosts.Host) bool { return len(h.Ports) == 5 && h.Address.Text != "" })
		if err != nil || whole != devices || len(m.exchanges) != requests {
			t.Errorf("got %d hosts in %d requests, and %v; want %d in %d", whole, len(m.exchanges), err, devices, requests)
		}
	}
}
