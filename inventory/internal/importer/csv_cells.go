package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

const listSeparators = ",;|\n"

// record is a row's cells that are not empty, by what they hold.
type record map[heading][]value

func (r record) of(c column) []value { return r[heading{column: c}] }

func items(cells []value, separators string) []value {
	return collect.Flat(cells, func(cell value) []value { return cell.At.Values(split(cell.Text, separators)...) })
}

var (
	yes          = regexp.MustCompile(`(?i)^(true|yes|y|x|1|✓|✔)$`)
	no           = regexp.MustCompile(`(?i)^(false|no|n|0)$`)
	bondName     = regexp.MustCompile(`(?i)^(true|yes|y|x|✓|✔|(bond|lag) ?\d*)$`)
	leased       = regexp.MustCompile(`(?i)^(dhcp|dynamic|auto)$`)
	paddedLength = regexp.MustCompile(` */ *`)
	tagInHeading = regexp.MustCompile(`vlan(\d+)`)
)

func (s *sheet) host(cells record, at place) hosts.Host {
	one := func(c column) value { return s.single(cells.of(c)) }
	h := hosts.Host{
		At: at, Name: one(colName), Status: one(colStatus), Serial: one(colSerial), Arch: one(colArch), Gateway: one(colGateway),
		Disk:  hosts.Disk{Serial: one(colDiskSerial), WWN: one(colDiskWWN), Path: one(colDisk)},
		BMC:   hosts.BMC{Address: first(cells.of(colBMC)), Username: one(colBMCUser)},
		DNS:   items(cells.of(colDNS), listSeparators+" "),
		Roles: items(cells.of(colRole), listSeparators+"+/&"), Tags: items(cells.of(colTags), listSeparators),
		Groups: items(cells.of(colGroup), listSeparators),
		Labels: items(cells.of(colLabels), listSeparators), Taints: items(cells.of(colTaints), listSeparators),
	}
	if h.Hostname = one(colHostname); strings.EqualFold(h.Name.Text, "unnamed device") { // NetBox's word for no name.
		h.Name = value{}
	}

	main := s.port(cells, "", at)
	main.Name, main.Parent, main.LAG = one(colInterface).Text, one(colParent).Text, one(colLAG).Text
	main.ManagementOnly, main.UntaggedVLAN = yes.MatchString(one(colManagementOnly).Text), first(s.tags(cells.of(colUntagged)))
	if bond := one(colBond); bond.Text != "" && !no.MatchString(bond.Text) {
		main.LAG = cmp.Or(main.LAG, "bond0")
		if s.has(colInterface) && bondName.MatchString(bond.Text) {
			main.LAG = bond.Text
		} else if !bondName.MatchString(bond.Text) {
			h.Ports = append(h.Ports, hosts.Port{At: bond.At, Name: main.LAG, BondMode: bond})
		}
	}
	if !s.has(colInterface) {
		// The address is the machine's, and another file may say which interface has it.
		main.Name = inventory.BootInterface
		if i := firstIPv4(main.Addresses); i >= 0 {
			h.Address = main.Addresses[i]
			main.Addresses = slices.Delete(main.Addresses, i, i+1)
		}
	}
	for _, network := range s.networks {
		switch p := s.port(cells, network, at); {
		case len(p.MACs) > 0:
			h.Ports = append(h.Ports, p)
		case len(p.TaggedVLANs) == 1:
			p.Parent, p.UntaggedVLAN = cmp.Or(main.LAG, main.Name), p.TaggedVLANs[0]
			h.Ports = append(h.Ports, p)
		default:
			main.Addresses = append(main.Addresses, p.Addresses...)
		}
	}
	h.Ports = append([]hosts.Port{main}, h.Ports...)
	return h
}

// single returns the value of columns that mean the same, if they agree. Of a name and a full name, it is the full one.
func (s *sheet) single(cells []value) (kept value) {
	for _, cell := range cells {
		if kept.Text != "" && !agree(kept, cell) {
			s.faultf(cell.At, "differs from the column %q, which means the same; remove or rename one of them", kept.At.Path)
		} else if len(cell.Text) > len(kept.Text) {
			kept = cell
		}
	}
	return kept
}

func (s *sheet) port(cells record, network string, at place) hosts.Port {
	of := func(c column) []value { return cells[heading{c, network}] }
	p := hosts.Port{At: at, MACs: collect.Flat(of(colMAC), splitMACs), MTU: s.number(s.single(of(colMTU))), TaggedVLANs: s.tags(of(colVLAN))}
	for _, cell := range of(colAddress) {
		if !leased.MatchString(cell.Text) {
			p.Addresses = append(p.Addresses, cell.At.Values(split(paddedLength.ReplaceAllString(cell.Text, "/"), listSeparators+" ")...)...)
		}
	}
	if tag := tagInHeading.FindStringSubmatch(network); tag != nil && len(p.Addresses) > 0 {
		p.TaggedVLANs = collect.Or(p.TaggedVLANs, s.tags(p.Addresses[0].At.Values(tag[1])))
	}
	if i := firstIPv4(p.Addresses); i >= 0 {
		for _, cell := range of(colNetmask) {
			s.applyNetmask(&p.Addresses[i], cell)
		}
	}
	return p
}

func firstIPv4(addresses []value) int {
	return slices.IndexFunc(addresses, func(a value) bool { return likeIPv4.MatchString(a.Text) })
}

// splitMACs tells spaces between MACs from spaces within one.
func splitMACs(cell value) (macs []value) {
	if inventory.IsSpreadsheetNumber(cell.Text) {
		return []value{cell}
	}
	for _, item := range split(cell.Text, listSeparators+"/") {
		words := strings.Fields(item)
		if item = strings.Join(words, " "); isMAC(item) || !slices.ContainsFunc(words, isMAC) {
			words = []string{item}
		}
		macs = append(macs, cell.At.Values(words...)...)
	}
	return macs
}

// applyNetmask reads "255.255.255.0", "24", "/24" or "192.0.2.0/24".
func (s *sheet) applyNetmask(a *value, cell value) {
	length := strings.TrimSpace(cell.Text[strings.LastIndex(cell.Text, "/")+1:])
	bits := s.prefixLength(length, 32, cell.At)
	switch host, own, hasOwn := strings.Cut(a.Text, "/"); {
	case bits == 0:
	case hasOwn && s.prefixLength(own, 32, a.At) != bits:
		s.faultf(cell.At, "says /%d, but the address says /%s", bits, own)
	default:
		a.Text = fmt.Sprint(host, "/", bits)
	}
}
