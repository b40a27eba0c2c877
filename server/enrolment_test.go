package server

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const strangerMAC = "02:00:00:00:00:99"

// enrolBy asks for a machine's script, and enrols from another host.
func (r *testRack) enrolBy(name string, dial dialFunc) (*testMachine, error) {
	m := r.follow(r.script(name), blank("A"))
	m.dial = dial
	return m, m.enrol()
}

func TestOnlyAMachinesOwnAddressEnrols(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "    address: 192.0.2.11\n", "").start()
	stranger := plugHost(t, "stranger", strangerMAC, "192.0.2.77/24")
	w1 := r.follow(r.script("w1"), blank("A"))

	_, err := r.enrolBy("w1", stranger)
	wantError(t, err, "its address is 192.0.2.21")
	r.wantAlarm("w1", "192.0.2.77")
	_, err = r.enrolBy("cp1", stranger)
	wantError(t, err, "has not leased an address")

	must(t, w1.enrol())
	_, err = r.enrolBy("w1", stranger)
	wantError(t, err, "its address is 192.0.2.21")
	w1.expect(protocol.Fetch)
}

func TestUnderAnotherDHCPServerOnlyAMachinesOwnNICEnrols(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "dhcp: server", "dhcp: none", "pool: 192.0.2.100-192.0.2.199", "", "    address: 192.0.2.21\n", "").start()
	stranger := plugHost(t, "stranger", strangerMAC, "192.0.2.77/24")
	request, _ := http.NewRequest(http.MethodGet, bootURL+"/ipxe/"+macs["w1"], nil)
	request.Header.Set("User-Agent", "iPXE/2.0.0")
	response, err := (&http.Transport{DialContext: stranger, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	response.Body.Close()
	if addr := r.status("w1").Address; addr.IsValid() {
		t.Errorf("a stranger's request moved the machine to %s", addr)
	}
	_, err = r.enrolBy("w1", stranger)
	wantError(t, err, strangerMAC)

	// A host behind a router, on a subnet that the rack does not have.
	routed := plugHost(t, "router", "02:00:00:00:00:fe", "198.51.100.7/32")
	bridge, err := netlink.LinkByName("rack0")
	must(t, err)
	gateway, routerMAC := net.ParseIP("192.0.2.254"), net.HardwareAddr{2, 0, 0, 0, 0, 0xfe}
	must(t, errors.Join(
		netlink.RouteAdd(&netlink.Route{Gw: gateway, Dst: &net.IPNet{IP: net.IPv4(198, 51, 100, 0), Mask: net.CIDRMask(24, 32)}}),
		netlink.NeighSet(&netlink.Neigh{LinkIndex: bridge.Attrs().Index, IP: gateway, HardwareAddr: routerMAC, State: netlink.NUD_PERMANENT}),
	))
	_, err = r.enrolBy("w1", routed)
	wantError(t, err, "none of network.subnets")

	// Its second NIC serves as well as its first, and a fixed address need not be the one that the site's server leases.
	_, err = r.enrolBy("w1", plugHost(t, "w1", "52:54:00:00:01:02", "192.0.2.78/24"))
	must(t, err)
	_, err = r.enrolBy("cp1", plugHost(t, "cp1", "52:54:00:00:00:01", "192.0.2.79/24"))
	must(t, err)
}

func TestAStrangersScriptRequestLeavesAnEnrolmentRepeatable(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.follow(r.script("w1"), blank("A"))
	w1.dial = plugHost(t, "w1", "52:54:00:00:00:02", "192.0.2.21/24")
	must(t, w1.enrol())
	r.script("w1")

	// The answer was lost, so the agent asks again with the same key.
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, w1.key.PrivateKey)
	must(t, err)
	must(t, w1.post(t.Context(), protocol.EnrolPath, protocol.EnrolRequest{Machine: "w1", Ticket: w1.config.Ticket, CSR: csr}, new(protocol.Enrolled)))
}

func TestAWorkersPinnedSerialIsCheckedBeforeItsInstall(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "address: 192.0.2.21", "address: 192.0.2.21\n    serial: CZ123").start()
	w1 := r.bootLive("w1", blank("A"))
	w1.report.Hardware.Serial = "CZ124"
	w1.expectWait(inventory.PhaseWaiting, "chassis serial")
	if message := r.status("w1").Message; strings.Contains(message, "CZ12") {
		t.Errorf("the message, which the agent is told, has a serial: %s", message)
	}
	w1.report.Result = &protocol.Result{Step: protocol.Install}
	_, err := w1.next(t.Context())
	wantError(t, err, "no install was begun")

	w1 = r.bootLive("w1", blank("A"))
	w1.report.Hardware.Serial = "cz123"
	w1.install()
}

func TestAnEarlierInstallIsRecognisedOnlyWithThePinnedSerial(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	disk := used("OTHER")
	disk.System = inventory.System{Machine: "cp1", Key: "0123"}
	r.bootLive("cp1", disk).expectWait(inventory.PhaseWaiting, "matches none")
}

func TestTheWaitingScriptNamesNoMirror(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: demo", "name: demo\ndiscovery: true").start()
	must(t, r.apply("version: 4593.2.5", "version: 4593.2.6", `flatcar: "http://127.0.0.1:`, `flatcar: "http://127.0.0.2:`))
	eventually(t, func() error {
		r.script("w1")
		entries, err := r.Timeline(context.Background(), "w1")
		if err != nil || len(entries) == 0 || !strings.Contains(entries[len(entries)-1].Message, "127.0.0.2") {
			return errors.New("the timeline does not name the mirror")
		}
		return nil
	})
	_, unlisted := get(t, bootURL+"/unlisted/02-00-00-00-00-01")
	for _, script := range []string{r.script("w1"), unlisted} {
		if strings.Contains(script, "127.0.0.2") || !strings.Contains(script, "waiting") {
			t.Errorf("got:\n%s", script)
		}
	}
}
