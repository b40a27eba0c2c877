package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const bootURL = "http://192.0.2.1:8080"

// from returns a client that calls from one of this host's addresses.
func from(addr string) *http.Client {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(addr)}}
	return &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
}

func TestHeadAndRange(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	_, arguments, _ := strings.Cut(r.script("w1"), "kernel ")
	kernel := strings.Fields(arguments)[0]
	for _, tc := range []struct{ method, url, byteRange, want string }{
		{http.MethodHead, bootURL + "/loaders/snponly.efi", "", "200 application/efi 4 "},
		{http.MethodGet, bootURL + "/loaders/snponly.efi", "", "200 application/efi 4 iPXE"},
		{http.MethodHead, kernel, "", "200 application/octet-stream 44 "},
		{http.MethodGet, kernel, "bytes=3-6", "206 application/octet-stream 4 91AY"},
		{http.MethodGet, bootURL + "/loaders/rack.yaml", "", "404"},
	} {
		request, _ := http.NewRequest(tc.method, tc.url, nil)
		request.Header.Set("Range", tc.byteRange)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if got := fmt.Sprintf("%d %s %d %s", response.StatusCode, response.Header.Get("Content-Type"), response.ContentLength, body); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s %s: got %q, want %q", tc.method, tc.url, got, tc.want)
		}
	}
}

func TestAChainloadLoopIsFlagged(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	addAddress(t, "lo", "192.0.2.21/32")
	for range 3 {
		response, err := from("192.0.2.21").Get(bootURL + "/loaders/snponly.efi")
		must(t, err)
		response.Body.Close()
	}
	r.await("w1", inventory.PhaseNew, "keeps fetching snponly.efi")
}

func TestAnUnlistedMachineIsLetGo(t *testing.T) {
	if !isolated(t) {
		return
	}
	newRack(t).start()
	const stranger = "02-00-00-00-00-01"
	own, _ := get(t, bootURL+"/ipxe/"+stranger)
	_, script := get(t, bootURL+"/unlisted/"+stranger)
	listed, _ := get(t, bootURL+"/unlisted/"+macs["w1"])
	if own != http.StatusNotFound || !strings.HasSuffix(script, "\nexit 1\n") || listed != http.StatusNotFound {
		t.Errorf("got %d, %q and, for a listed machine, %d", own, script, listed)
	}
}

func TestIdleStrangersCannotKeepAMachineOut(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	addAddress(t, "lo", "192.0.2.21/32")
	for host := 200; host < 206; host++ {
		addAddress(t, "lo", fmt.Sprintf("192.0.2.%d/32", host))
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(192, 0, 2, byte(host))}}
		for range 130 {
			conn, err := dialer.Dial("tcp", "192.0.2.1:8080")
			must(t, err)
			t.Cleanup(func() { conn.Close() })
		}
	}
	response, err := from("192.0.2.21").Get(bootURL + "/boot.ipxe")
	must(t, err)
	response.Body.Close()
	if status, _ := r.Status(t.Context()); status.Dropped["http"] != 6*130-512 {
		t.Errorf("refused %v", status.Dropped)
	}
}

func TestMalformedPacketsAreCountedAndDropped(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	for _, target := range []string{"udp :67", "udp :4011", "udp :69", "udp :53", "udp :123", "tcp :8080", "tcp :8443"} {
		network, port, _ := strings.Cut(target, " ")
		conn, err := net.Dial(network, "192.0.2.1"+port)
		must(t, err)
		_, err = io.WriteString(conn, "rubbish\r\n")
		must(t, err)
		conn.Close()
	}
	eventually(t, func() error {
		if status, err := r.Status(t.Context()); fmt.Sprint(status.Dropped) != "map[dhcp:2 dns:1 http:2 ntp:1 tftp:1]" {
			return fmt.Errorf("counted %v (%w)", status.Dropped, err)
		}
		return nil
	})
	r.bootLive("w1", blank("A"))
}

func TestWhatIsTurnedOffTakesNoPort(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "dhcp: server", "dhcp: none\n  serveDNS: false\n  serveNTP: false", "pool: 192.0.2.100-192.0.2.199", "",
		"    address: 192.0.2.21\n", "")
	for _, port := range []string{":67", ":53", ":123"} {
		conn, err := net.ListenPacket("udp", port)
		must(t, err)
		defer conn.Close()
	}
	w1, err := r.start().enrolBy("w1", plugHost(t, "w1", "52:54:00:00:00:02", "192.0.2.78/24"))
	must(t, err)
	w1.expect(protocol.Fetch)
	if config := string(w1.expect(protocol.Install).Install.Ignition); !strings.Contains(config, "ClientIdentifier") {
		t.Errorf("another server's address was made static: %s", config)
	}
	if got := r.status("w1").Address.String(); got != "192.0.2.78" {
		t.Errorf("it is said to be at %s, not where it called from", got)
	}
}
