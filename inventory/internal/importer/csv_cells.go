package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

const listSeparators = ",;|\n"

func (s *sheet) machine(cells record, at Place) *machine {
	m := &machine{at: at, name: s.single(cells[colName])}
	// Beside a host name there may be a full one.
	if hosts := cells[colHostname]; len(hosts) == 2 && m.name == nil && strings.HasPrefix(hostText(hosts[1]), hostText(hosts[0])+".") {
		m.name, m.hostname = hosts[0], hosts[1]
	} else {
		m.hostname = s.single(hosts)
	}
	for _, cell := range cells[colMAC] {
		for _, mac := range splitMACs(cell.text) {
			s.addMAC(m, mac, cell.at)
		}
	}
	if cell := s.single(cells[colArch]); cell != nil {
		m.arch = arch(cell.text, cell.at)
	}
	s.network(m, cells)
	s.roles(m, cells[colRole])
	for _, cell := range cells[colGroup] {
		for _, name := range split(cell.text, listSeparators) {
			s.join(m, name, cell.at)
		}
	}
	m.disk = s.disk(cells)
	m.settings = []*node{s.labels(m, cells[colLabels]).as("labels"), taints(cells[colTaints]).as("taints")}
	return m
}

// single returns the value of columns that mean the same, if they agree.
func (s *sheet) single(cells []*node) *node {
	if len(cells) == 0 {
		return nil
	}
	for _, other := range cells[1:] {
		if !strings.EqualFold(other.text, cells[0].text) {
			s.ambiguous(cells[0].at, other.at)
		}
	}
	return cells[0]
}

func (s *sheet) ambiguous(first, second Place) {
	s.faultf(second, "differs from the column %q, which means the same; remove or rename one of them", first.Path)
}

// splitMACs tells spaces between MACs from spaces within one.
func splitMACs(cell string) (macs []string) {
	if inventory.IsSpreadsheetNumber(cell) {
		return []string{cell}
	}
	for _, item := range split(cell, listSeparators+"/") {
		words := strings.Fields(item)
		item = strings.Join(words, " ")
		if !isMAC(item) && slices.ContainsFunc(words, isMAC) {
			macs = append(macs, words...)
		} else {
			macs = append(macs, item)
		}
	}
	return macs
}

var (
	leased       = regexp.MustCompile(`(?i)^(dhcp|dynamic|auto)$`)
	untagged     = regexp.MustCompile(`(?i)^(0|untagged|native)$`)
	paddedLength = regexp.MustCompile(` */ *`)
)

func (s *sheet) network(m *machine, cells record) {
	for _, cell := range cells[colAddress] {
		if !leased.MatchString(cell.text) {
			s.addAddresses(m, s.ips(split(paddedLength.ReplaceAllString(cell.text, "/"), listSeparators+" "), cell.at))
		}
	}
	for _, cell := range cells[colNetmask] {
		s.netmask(m, cell)
	}
	if cell := s.single(cells[colGateway]); cell != nil {
		m.gateway = s.ip(cell.text, cell.at)
	}
	for _, cell := range cells[colDNS] {
		m.dns = append(m.dns, s.ips(split(cell.text, listSeparators+" "), cell.at)...)
	}
	if cell := s.single(cells[colMTU]); cell != nil {
		m.boot.mtu = wholeNumber(cell.text, cell.at)
	}
	if cell := s.single(cells[colVLAN]); cell != nil && !untagged.MatchString(cell.text) {
		id := wholeNumber(strings.TrimSpace(strings.TrimPrefix(strings.ToLower(cell.text), "vlan")), cell.at)
		if id == nil || id.kind != kindLiteral {
			s.dropf(cell.at, "%q is not a VLAN's number", cell.text)
			return
		}
		m.carrier = &nic{
			name: "vlan" + id.text, at: cell.at, vlan: id, dhcp: !m.address.IsValid(), addresses: m.boot.addresses,
			todo: "this takes the VLAN to be tagged; remove the interface if the switch port is untagged",
		}
		m.nics, m.boot.addresses = []*nic{m.carrier}, nil
	}
}

// addAddresses makes the first IPv4 address the machine's, and adds the rest to its NIC.
func (s *sheet) addAddresses(m *machine, addresses []address) {
	if i := slices.IndexFunc(addresses, address.Is4); i >= 0 && !m.address.IsValid() {
		m.address = addresses[i]
	} else if i >= 0 && !slices.ContainsFunc(addresses, m.address.is) {
		s.ambiguous(m.address.at, addresses[i].at)
		return
	}
	for _, a := range addresses {
		switch {
		case a.is(m.address):
			m.address.bits = cmp.Or(m.address.bits, a.bits)
		case a.bits == 0:
			s.dropf(a.at, "%s is a further address, which needs a prefix length", a.Addr)
		case !slices.ContainsFunc(m.boot.addresses, a.is):
			m.boot.addresses = append(m.boot.addresses, a)
		}
	}
}

// netmask reads "255.255.255.0", "24", "/24" or "192.0.2.0/24".
func (s *sheet) netmask(m *machine, cell *node) {
	network, length, found := strings.Cut(paddedLength.ReplaceAllString(cell.text, "/"), "/")
	if !found {
		network, length = "", strings.TrimSuffix(network, ".0")
		if strings.Contains(length, ".") {
			length = cell.text
		}
	}
	bits := s.prefixLength(length, 32, cell.at)
	if bits == 0 || !m.address.IsValid() {
		return
	}
	if m.address.bits != 0 && m.address.bits != bits {
		s.faultf(cell.at, "says /%d, but the address says /%d", bits, m.address.bits)
		return
	}
	m.address.bits = bits
	if network == "" {
		return
	}
	if a := s.ip(network, cell.at); a.IsValid() && !m.address.prefix().Contains(a.Addr) {
		s.faultf(cell.at, "%s does not contain the address %s", cell.text, m.address.Addr)
	}
}

func (s *sheet) roles(m *machine, cells []*node) {
	for _, cell := range cells {
		for _, item := range split(cell.text, listSeparators+"+/&") {
			s.role(m, item, cell.at)
		}
	}
}

func (s *sheet) role(m *machine, text string, at Place) {
	if known, ok := roleOf(text); ok {
		m.addRole(known, at)
		return
	}
	if meant, ok := misspeltRole(text); ok {
		s.faultf(at, "%q is not a role; did you mean %q?", text, meant)
		return
	}
	words := strings.Fields(text)
	if !slices.ContainsFunc(words, func(w string) bool { _, ok := roleOf(w); return !ok }) {
		for _, w := range words {
			s.role(m, w, at)
		}
		return
	}
	s.join(m, text, at)
	m.rolesToDo = fmt.Sprintf("check the role: %q is not one of a rack file's, and has become a group", strings.ToLower(text))
}

var (
	kernelDisk = regexp.MustCompile(`^((sd|vd|xvd)[a-z]+|nvme\d+n\d+|mmcblk\d+)$`)
	wwn        = regexp.MustCompile(`^(0x|naa\.|eui\.)[0-9a-f]{16,32}$`)
)

func (s *sheet) disk(cells record) *node {
	serial, id, path := s.single(cells[colDiskSerial]), s.single(cells[colDiskWWN]), s.single(cells[colDisk])
	for _, cell := range []*node{serial, id} {
		if cell != nil && inventory.IsSpreadsheetNumber(cell.text) && strings.ContainsAny(cell.text, ".,+") {
			s.faultf(cell.at, "a spreadsheet seems to have turned this into the number %s; format the column as text and enter it again", cell.text)
		}
	}
	if path != nil {
		switch lower := strings.ToLower(path.text); {
		case kernelDisk.MatchString(strings.TrimPrefix(lower, "/dev/")):
			path = word("/dev/"+strings.TrimPrefix(lower, "/dev/"), path.at)
		case wwn.MatchString(lower) && id == nil:
			id, path = word(lower, path.at), nil
		case !strings.HasPrefix(lower, "/"):
			s.dropf(path.at, `%q is neither a device nor a WWN; if it is a serial number, call the column "disk serial"`, path.text)
			path = nil
		}
	}
	return mapping(serial.as("serial"), id.as("wwn"), path.as("path"))
}

func (s *sheet) labels(m *machine, cells []*node) *node {
	var labels []*node
	for _, cell := range cells {
		for _, item := range split(cell.text, listSeparators) {
			key, value, _ := strings.Cut(item, "=")
			key, value = strings.TrimSpace(key), strings.TrimSpace(value)
			labels = append(labels, pair(key, value, cell.at))
			// EKS Anywhere has no role column: its cluster spec selects by labels such as type=cp.
			if known, ok := roleOf(value); ok && !s.has(colRole) && (strings.EqualFold(key, "type") || strings.EqualFold(key, "role")) {
				if m.addRole(known, cell.at); known != inventory.Worker {
					m.rolesToDo = "check the role, which is a guess from a label"
				}
			}
		}
	}
	slices.SortStableFunc(labels, func(a, b *node) int { return strings.Compare(a.key, b.key) })
	for i := len(labels) - 1; i > 0; i-- {
		if labels[i].key == labels[i-1].key {
			if labels[i].text != labels[i-1].text {
				s.faultf(labels[i].at, "gives the label %q two values", labels[i].key)
			}
			labels[i] = nil
		}
	}
	return mapping(labels...)
}

// taints reads them as kubectl spells them: key=value:Effect.
func taints(cells []*node) *node {
	var items []*node
	for _, cell := range cells {
		for _, item := range split(cell.text, listSeparators) {
			rest, effect, _ := strings.Cut(item, ":")
			key, value, _ := strings.Cut(rest, "=")
			for _, known := range []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} {
				if strings.EqualFold(effect, known) {
					effect = known
				}
			}
			items = append(items, taint(word(key, cell.at), word(value, cell.at), word(effect, cell.at)).from(cell.at))
		}
	}
	return list(items...)
}

func taint(key, value, effect *node) *node {
	return mapping(key.as("key"), value.as("value"), effect.as("effect")).inline()
}
