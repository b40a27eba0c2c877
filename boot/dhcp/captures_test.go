package dhcp

import (
	"encoding/binary"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
)

// captured is a packet that real firmware, under QEMU, sent to a DHCP port.
type captured struct {
	port   int
	packet []byte
}

func readCapture(t testing.TB, path string) (requests []captured) {
	const fileHeader, recordHeader, udpStart, udpHeader = 24, 16, 14 + 20, 8
	content, err := os.ReadFile(path)
	must(t, err)
	for content = content[fileHeader:]; len(content) > 0; {
		end := recordHeader + binary.LittleEndian.Uint32(content[8:])
		udp := content[recordHeader+udpStart : end]
		port, payload := int(binary.BigEndian.Uint16(udp[2:])), udp[udpHeader:]
		if (port == dhcpv4.ServerPort || port == 4011) && payload[0] == byte(dhcpv4.OpcodeBootRequest) {
			requests = append(requests, captured{port, payload})
		}
		content = content[end:]
	}
	return requests
}

func TestCapturedFirmware(t *testing.T) {
	// Each reply, in order: its type, vendor class and boot file.
	viaProxy := "OFFER PXEClient " + scriptURL + "; silence; ACK PXEClient " + scriptURL
	asIPXE := "OFFER " + scriptURL + "; OFFER " + scriptURL + "; ACK " + scriptURL
	const loaders = "HTTPClient http://192.0.2.1:8080/loaders/"
	wants := map[string]string{
		"ovmf-pxe":                  "OFFER snponly.efi; ACK snponly.efi",
		"aavmf-pxe":                 "OFFER snponly-arm64.efi; ACK snponly-arm64.efi",
		"ovmf-http":                 "OFFER " + loaders + "snponly.efi; ACK " + loaders + "snponly.efi",
		"aavmf-http":                "OFFER " + loaders + "snponly-arm64.efi; ACK " + loaders + "snponly-arm64.efi",
		"seabios-ipxe-rom":          asIPXE,
		"chain-undionly-2025":       asIPXE,
		"chain-snponly-2025":        asIPXE,
		"chain-ipxe-arm64-2025":     asIPXE,
		"ovmf-pxe-proxy":            "OFFER PXEClient; silence; ACK PXEClient snponly.efi",
		"seabios-ipxe-rom-proxy":    viaProxy,
		"chain-undionly-2025-proxy": viaProxy,
		"chain-ipxe-efi-2019-proxy": viaProxy,
	}
	for name, want := range wants {
		t.Run(name, func(t *testing.T) {
			var changes []string
			if strings.HasSuffix(name, "-proxy") {
				changes = proxyMode
			}
			if strings.Contains(name, "aavmf") || strings.Contains(name, "arm64") {
				changes = []string{"amd64", "arm64"}
			}
			f := newFixture(t, changes...)
			var replies []string
			for _, c := range readCapture(t, filepath.Join("testdata", name+".pcap")) {
				replies = append(replies, summary(f.send(c.packet, c.port)))
			}
			if got := strings.Join(replies, "; "); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func summary(reply *dhcpv4.DHCPv4) string {
	if reply == nil {
		return "silence"
	}
	return strings.Join(strings.Fields(reply.MessageType().String()+" "+reply.ClassIdentifier()+" "+reply.BootFileName), " ")
}

func FuzzPackets(f *testing.F) {
	captures, err := filepath.Glob("testdata/*.pcap")
	must(f, err)
	for _, path := range captures {
		for _, c := range readCapture(f, path) {
			f.Add(c.packet)
		}
	}
	f.Add(packetOf(unlistedMAC, dhcpv4.MessageTypeDiscover, relayed, option(82, "\x05\x04\xc6\x33\x64\x00")))
	f.Add(packetOf(pooled, dhcpv4.MessageTypeDecline, requesting("198.51.100.10")))
	server, proxy := newFixture(f), newFixture(f, proxyMode...)

	f.Fuzz(func(t *testing.T, packet []byte) {
		request, err := parse(packet)
		if err != nil {
			return
		}
		fromProxy := proxy.answer(request, netip.Addr{})
		if fromProxy != nil && inventory.AddrOf(fromProxy.YourIPAddr).IsValid() {
			t.Errorf("a proxy gave out %s", fromProxy.YourIPAddr)
		}
		for _, reply := range []*dhcpv4.DHCPv4{server.answer(request, netip.Addr{}),
			server.exchange(request, netip.Addr{}).asBootServer(), fromProxy} {
			if reply == nil {
				continue
			}
			received, err := dhcpv4.FromBytes(reply.ToBytes())
			if err != nil || received.TransactionID != request.TransactionID {
				t.Fatalf("the reply cannot be used: %v", err)
			}
			if x := server.exchange(request, netip.Addr{}); !x.listed &&
				(received.BootFileName != "" || received.YourIPAddr.String() == "192.0.2.156") {
				t.Errorf("an unlisted client got %s", received.Summary())
			}
		}
	})
}
