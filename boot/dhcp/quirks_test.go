package dhcp

import (
	"bytes"
	"slices"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
)

// Each test here stands for a fault that people have met with real firmware.

func TestTheBootFileEndsInAZeroAndIsInTheHeaderToo(t *testing.T) {
	offer := newFixture(t).discover(m1, pxe(7))
	if !bytes.Contains(offer.ToBytes(), []byte("\x43\x0csnponly.efi\x00")) || offer.BootFileName != "snponly.efi" ||
		offer.ServerIPAddr.String() != "192.0.2.1" {
		t.Errorf("got %s", offer.Summary())
	}
}

func TestAServersOfferDoesNotSendUEFIToPort4011(t *testing.T) {
	f := newFixture(t)
	if offer := f.discover(m1, pxe(7)); offer.ClassIdentifier() != "" || offer.Options.Has(dhcpv4.OptionVendorSpecificInformation) {
		t.Errorf("got %s", offer.Summary())
	}
	if got := summary(f.send(packetOf(m1, request, pxe(7), having("192.0.2.156")), 4011)); got != "ACK PXEClient snponly.efi" {
		t.Errorf("one that goes there anyway gets %s", got)
	}
}

func TestOnlyBIOSIsToldToSkipDiscovery(t *testing.T) {
	f := newFixture(t, proxyMode...)
	uuid := option(97, "\x00 sixteen bytes! ")
	for arch, want := range map[byte]string{0: "\x06\x01\x08\xff", 7: ""} {
		offer := f.discover(m1, pxe(arch), uuid)
		f.want("a proxy's offer", offer, "OFFER 0.0.0.0"+toAll)
		if got := string(offer.Options[43]); got != want || len(offer.Options[97]) != 17 {
			t.Errorf("type %d: got the vendor options %q and the UUID %q", arch, got, offer.Options[97])
		}
	}
	f.want("an operating system", f.discover(m1), "silence")
	f.want("an unlisted client", f.discover(unlistedMAC, pxe(7)), "silence")
	if got := summary(f.discover(m1, option(60,
		"HTTPClient:Arch:00016"))); got != "OFFER HTTPClient http://192.0.2.1:8080/loaders/snponly.efi" {
		t.Errorf("HTTP Boot gets %s", got)
	}
}

func TestFirmwareThatIgnoresTheProxyIsRecognised(t *testing.T) {
	f := newFixture(t, proxyMode...)
	after := func(seconds uint16) dhcpv4.Modifier { return func(d *dhcpv4.DHCPv4) { d.NumSeconds = seconds } }
	for _, seconds := range []uint16{0, 4, 4 << 8} {
		f.discover(m1, pxe(7), after(seconds))
	}
	if timeline, _ := f.store().Timeline("m1"); len(timeline) != 1 {
		t.Errorf("too soon: %+v", timeline)
	}
	f.discover(m1, pxe(7), after(12))
	f.wantOnTimeline("m1", "next-server 192.0.2.1 and the file snponly.efi")
}

func TestPort4011AnswersARequestAndItsBootItem(t *testing.T) {
	f := newFixture(t, proxyMode...)
	const item = "\x47\x04\x80\x00\x00\x00\xff"
	ack := f.send(packetOf(pooled, request, pxe(0), having("192.0.2.77"), option(43, item)), 4011)
	if summary(ack) != "ACK PXEClient undionly.kpxe" || string(ack.Options[43]) != item {
		t.Errorf("got %s", ack.Summary())
	}
	if m, _ := f.store().MachineByAddress(inventory.AddrOf(ack.ClientIPAddr)); m.Name != "pooled" {
		t.Error("its TFTP transfer would not reach its timeline")
	}
}

func TestFirmwareThatCannotBeBootedIsNamed(t *testing.T) {
	f := newFixture(t)
	for arch, want := range map[byte]string{6: "type 6 (EFI IA32)", 27: "type 27",
		11: "arm64 UEFI PXE, but the rack file says arch: amd64"} {
		if offer := f.discover(m1, pxe(arch)); offer.BootFileName != "" {
			t.Errorf("type %d is told to boot %s", arch, offer.BootFileName)
		}
		f.wantOnTimeline("m1", want)
	}
}

func TestTheBroadcastFlagIsObeyedBothWays(t *testing.T) {
	f := newFixture(t)
	for _, flag := range []bool{true, false} {
		if offer := f.discover(pooled, relayed, dhcpv4.WithBroadcast(flag)); offer.IsBroadcast() != flag {
			t.Errorf("through a relay, %v became %v", flag, !flag)
		}
		if to, direct := destination(f.discover(m1, dhcpv4.WithBroadcast(flag))); direct == flag || (to == broadcast) != flag {
			t.Errorf("with the flag %v, the offer goes to %s", flag, to)
		}
	}
}

func TestOption82ComesBackLast(t *testing.T) {
	f := newFixture(t)
	circuit := option(82, "\x01\x04Et12")
	for kind, reply := range map[string]*dhcpv4.DHCPv4{
		"OFFER 198.51.100.10": f.discover(pooled, relayed, circuit, pxe(7), isIPXE),
		"NAK 0.0.0.0":         f.ask(pooled, request, relayed, circuit, requesting("192.0.2.7")),
	} {
		f.want("relayed", reply, kind+toRelay)
		if !bytes.Contains(reply.ToBytes(), []byte("\x52\x06\x01\x04Et12\xff")) {
			t.Errorf("got %s", reply.Summary())
		}
	}
}

func TestIPXEIsNeverToldToLoadItself(t *testing.T) {
	f := newFixture(t)
	for name, tc := range map[string]struct{ class, features, want string }{
		"a bare class":       {"iPXE", "", scriptURL},
		"an RFC 3004 class":  {"\x04iPXE", "", scriptURL},
		"a full build":       {"iPXE", "\x13\x01\x01\x18\x01\x01", scriptURL},
		"a ROM without HTTP": {"iPXE", "\x15\x01\x01\x18\x01\x01", "undionly.kpxe"},
		"gPXE":               {"gPXE", "\x13\x01\x01\x18\x01\x01", "undionly.kpxe"},
	} {
		offer := f.discover(m1, pxe(0), option(77, tc.class), option(175, tc.features))
		if offer.BootFileName != tc.want || offer.Options.Has(dhcpv4.OptionVendorSpecificInformation) {
			t.Errorf("%s: got %s", name, offer.Summary())
		}
	}
}

func TestOneAddressFromFirmwareToInstalledSystem(t *testing.T) {
	f := newFixture(t)
	f.take(pooled)
	for _, identifier := range []string{"", "\x01\x52\x54\x00\x00\x00\x02", "\xff\x00\x00\x00\x01\x00\x02DUID"} {
		f.want("by its hardware address", f.discover(pooled, relayed, option(61, identifier)), "OFFER 198.51.100.10"+toRelay)
	}
	f.want("by its other NIC", f.discover("52:54:00:00:01:01"), "OFFER 192.0.2.156 to 192.0.2.156:68")
}

func TestAnInstalledMachineCanBeGivenNoBootFile(t *testing.T) {
	f := newFixture(t, "machines:", "boot: {fromDisk: no-offer}\nmachines:")
	before := summary(f.discover(m1, pxe(7)))
	f.markInstalled("m1")
	if after := summary(f.discover(m1, pxe(7))); before != "OFFER snponly.efi" || after != "OFFER" {
		t.Errorf("got %q, and then %q", before, after)
	}
}

func TestOddlyWrittenOptionsAreRead(t *testing.T) {
	f := newFixture(t)
	header := packetOf(m1, dhcpv4.MessageTypeDiscover)[:optionsStart]
	const discover, class, arch = "\x35\x01\x01", "\x3c\x09PXEClient", "\x5d\x02\x00\x07"
	overloaded := slices.Clone(header)
	copy(overloaded[fileStart:], class+"\xff")
	copy(overloaded[snameStart:], arch+"\xff")

	for name, packet := range map[string]string{
		"no end":                 string(header) + discover + class + arch,
		"padding":                string(header) + "\x00\x00" + discover + "\x00" + class + arch + "\x00\xff\x00",
		"rubbish after the end":  string(header) + discover + class + arch + "\xff\x5d\x02\x00\x0b",
		"the last cut short":     string(header) + discover + class + arch + "\x61\x11\x00",
		"a class with a NUL":     string(header) + discover + "\x3c\x0aPXEClient\x00" + arch,
		"a class in two parts":   string(header) + discover + "\x3c\x03PXE\x3c\x06Client" + arch,
		"two architectures":      string(header) + discover + class + "\x5d\x04\x00\x07\x00\x00",
		"a garbled architecture": string(header) + discover + "\x3c\x19PXEClient:Arch:00009:UNDI\x5d\x01\x07",
		"options in the header":  string(overloaded) + discover + "\x34\x01\x03\xff",
	} {
		if got := summary(f.send([]byte(packet), dhcpv4.ServerPort)); got != "OFFER snponly.efi" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestOnlyAnIPXEThatTookOurLeaseIsClearedOfLooping(t *testing.T) {
	f, named := newFixture(t), 0
	f.ScriptNamed = func(string) { named++ }
	ipxe := option(77, "iPXE")
	addr := requesting(f.discover(m1, pxe(7), ipxe).YourIPAddr.String())
	f.ask(m1, request, pxe(7), addr)
	f.ask(m1, request, pxe(7), ipxe, addr, choosing("192.0.2.2"))
	if before := named; f.ask(m1, request, pxe(7), ipxe, addr) == nil || before != 0 || named != 1 {
		t.Errorf("told %d times before, and %d in all", before, named)
	}
}

func TestAnUnlistedClientGetsABootFileOnlyForDiscovery(t *testing.T) {
	f := newFixture(t, "kind: Rack", "kind: Rack\ndiscovery: true")
	for arch, want := range map[byte]string{7: "snponly.efi", 6: ""} {
		if got := f.discover(unlistedMAC, pxe(arch), through("198.51.100.1")).BootFileName; got != want {
			t.Errorf("type %d gets %q", arch, got)
		}
	}
	if got := newFixture(t).discover(unlistedMAC, pxe(7), through("198.51.100.1")).BootFileName; got != "" {
		t.Errorf("without discovery it gets %q", got)
	}
}
