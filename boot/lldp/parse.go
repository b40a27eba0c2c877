package lldp

import (
	"cmp"
	"encoding/binary"
	"net"
	"strings"
	"time"
	"unicode"

	"github.com/pilotlight/pilotlight/inventory"
)

// The types of TLV, and the subtypes of two of them, from IEEE 802.1AB.
const (
	tlvEnd = iota
	tlvChassisID
	tlvPortID
	tlvTTL
	tlvPortDescription
	tlvSystemName

	chassisIsMAC = 4
	portIsMAC    = 3
)

const maxNameBytes = 100

// parse returns the port that an LLDPDU announces, and for how long. The port is empty if the PDU is malformed.
func parse(pdu []byte) (inventory.SwitchPort, time.Duration) {
	var tlvs [tlvSystemName + 1][]byte
	for len(pdu) >= 2 && pdu[0]>>1 != tlvEnd {
		kind, end := int(pdu[0]>>1), 2+int(binary.BigEndian.Uint16(pdu)&0x1ff)
		if end > len(pdu) {
			return "", 0
		}
		if kind < len(tlvs) {
			tlvs[kind] = pdu[2:end]
		}
		pdu = pdu[end:]
	}
	if min(len(tlvs[tlvChassisID]), len(tlvs[tlvPortID]), len(tlvs[tlvTTL])) < 2 {
		return "", 0
	}
	name := strings.NewReplacer(" ", "-", ":", "-", ",", "-", "/", "-").Replace(printable(tlvs[tlvSystemName]))
	name = cmp.Or(name, identifier(tlvs[tlvChassisID], chassisIsMAC))
	port, description := identifier(tlvs[tlvPortID], portIsMAC), printable(tlvs[tlvPortDescription])
	// lldpd identifies a port by its MAC, and Junos by its SNMP index. Both then describe it by its name.
	byIndex := strings.Trim(port, "0123456789") == "" && strings.Contains(description, "/")
	if (tlvs[tlvPortID][0] == portIsMAC || byIndex) && description != "" && !strings.Contains(description, " ") {
		port = description
	}
	if name == "" || port == "" {
		return "", 0
	}
	return inventory.SwitchPort(name + " " + port), time.Duration(binary.BigEndian.Uint16(tlvs[tlvTTL])) * time.Second
}

func identifier(tlv []byte, macSubtype byte) string {
	if tlv[0] == macSubtype && len(tlv) == 1+len(inventory.MAC{}) {
		return net.HardwareAddr(tlv[1:]).String()
	}
	return printable(tlv[1:])
}

// printable returns a neighbour's text, or nothing if it is too long or not plain ASCII. Some switches end it with a NUL.
func printable(raw []byte) string {
	text := strings.Trim(string(raw), "\x00 \t\r\n")
	if len(text) > maxNameBytes || strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) }) {
		return ""
	}
	return text
}
