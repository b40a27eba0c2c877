package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// sheet reads the rows below a header.
type sheet struct {
	*rack
	header
	// byName is set if a row is one of a machine's interfaces, as in NetBox's exports.
	byName map[string]*machine
}

func (r *rack) readCSV(text string) {
	s := sheet{rack: r, header: findHeader(text)}
	if s.score == 0 {
		r.faultf(Place{}, "has no header row that names a MAC column, or a name and an address; add one such as name,mac,address,role")
		return
	}
	s.settleColumns()
	used := make([]bool, len(s.columns))
	for current := range rows(text, s.separator) {
		if current.line < s.line {
			s.inherit(current)
		}
		if current.line <= s.line || strings.HasPrefix(current.cells[0], "#") || s.repeatsHeader(current) {
			continue
		}
		if len(current.cells) > maxColumns {
			s.faultf(Place{Line: current.line}, "has more than %d cells", maxColumns)
			return
		}
		if !s.count(s.valuesIn(current), Place{Line: current.line}) {
			return
		}
		for i := range current.cells {
			current.cells[i] = content(current.cells[i])
			if i < len(used) && current.cells[i] != "" {
				used[i] = true
			}
		}
		if s.readRow(current); len(r.machines) > maxMachines || current.unclosed {
			return
		}
	}
	for i, c := range s.columns {
		if used[i] && c < colName {
			r.dropf(s.place(s.line, i), "%s", whyDropped[c])
		}
	}
}

// valuesIn counts a row's cells and, in those that are carried over, whatever could be an item of a list.
func (s *sheet) valuesIn(r row) (values int) {
	for i, cell := range r.cells {
		if cell == "" {
			continue
		}
		items := 0
		if i < len(s.columns) && s.columns[i] >= colName {
			for range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(listSeparators+"+/& \t", r) }) {
				items++
			}
		}
		values += max(items, 1)
	}
	return values
}

var whyDropped = map[column]string{
	colOther:         "the rack file has no place for this column",
	colBMC:           "columns about a BMC or a management port are not imported",
	colSecret:        "passwords are not imported",
	colChassisSerial: `this is taken for the chassis's number; if it is the install disk's, call the column "disk serial"`,
}

// settleColumns decides what "Device" means, which depends on the other columns.
func (s *sheet) settleColumns() {
	rename := func(from, to column) {
		for i, c := range s.columns {
			if c == from {
				s.columns[i] = to
			}
		}
	}
	if s.has(colDevice) && (s.has(colRole) || s.has(colHostname) && !s.has(colInterface)) && (s.has(colName) || s.has(colHostname)) {
		rename(colDevice, colOther)
	}
	if s.has(colDevice) {
		rename(colName, colInterface)
		rename(colDevice, colName)
	}
	if s.has(colInterface) {
		s.byName = map[string]*machine{}
	}
}

// inherit reads a row above the header, in which a merged cell such as "BMC"
// may stand over the columns from its own up to the next such cell's.
func (s *sheet) inherit(above row) {
	for i := 1; i < min(len(above.cells), len(s.columns)); i++ {
		if len(above.cells[i]) > maxHeading || columnOf(above.cells[i]) != colBMC {
			continue
		}
		for j := i; j < len(s.columns) && (j == i || j >= len(above.cells) || above.cells[j] == ""); j++ {
			if s.columns[j] == colMAC || s.columns[j] == colAddress {
				s.columns[j] = colBMC
			}
		}
	}
}

func (s *sheet) repeatsHeader(r row) bool {
	return slices.EqualFunc(r.cells[:width(r.cells)], s.cells[:width(s.cells)], strings.EqualFold)
}

func (s *sheet) place(line, index int) Place {
	heading := strings.Join(strings.Fields(s.cells[index]), " ")
	return Place{line, cmp.Or(heading, fmt.Sprintf("column %d", index+1))}
}

// record is a row's cells that are not empty, by what they hold.
type record map[column][]*node

var (
	bmcPort    = regexp.MustCompile(`(?i)^(bmc|ipmi|i?drac|ilo|oob|mgmt|management|redfish|cimc|xcc|imm)`)
	yes        = regexp.MustCompile(`(?i)^(true|yes|y|x|1|✓|✔)$`)
	notAServer = regexp.MustCompile(`(?i)\b(switch|router|firewall|pdu|ups|patch panel|console server)\b`)
)

func (s *sheet) readRow(r row) {
	at := Place{Line: r.line}
	switch {
	case r.unclosed:
		s.faultf(at, "a quotation mark opens a cell and none closes it")
		return
	case width(r.cells) > len(s.cells):
		s.faultf(at, "has %d cells, but the header has %d; put quotation marks around a cell that holds %q",
			width(r.cells), len(s.cells), s.separator)
		return
	case width(r.cells) == 0:
		return
	}
	cells := record{}
	for i, cell := range r.cells[:width(r.cells)] {
		if cell != "" {
			cells[s.columns[i]] = append(cells[s.columns[i]], word(cell, s.place(r.line, i)))
		}
	}

	faults, dropped := len(s.faults), len(s.dropped)
	switch {
	case len(cells[colMAC]) == 0 && len(cells[colAddress]) == 0 && (len(cells[colRole]) == 0 || width(r.cells) == 1):
		if width(r.cells) == 1 && strings.ContainsAny(r.cells[0], ",;\t|") && slices.ContainsFunc(split(r.cells[0], ",;\t|"), isMAC) {
			s.faultf(at, "is all one cell; separate its cells by %q, as the header does", s.separator)
			return
		}
		s.dropf(at, "the row has neither a MAC nor an address")
	case cells.match(colManagementOnly, yes) || cells.match(colInterface, bmcPort):
		s.dropf(at, "the row is a management port")
	case cells.match(colRole, notAServer):
		s.dropf(at, "the row's role is not that of a server")
	default:
		s.add(s.machine(cells, at))
	}
	// With a cell too few or too many, a password may have slid into a column whose values are quoted.
	if s.has(colSecret) && (len(r.cells) < width(s.cells) || len(r.cells) > len(s.cells)) && len(s.faults) > faults {
		s.faults, s.dropped = s.faults[:faults], s.dropped[:dropped]
		s.faultf(at, "has %d cells, but the header has %d, and they do not fit their columns", len(r.cells), width(s.cells))
	}
}

func (r record) match(c column, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(r[c], func(n *node) bool { return pattern.MatchString(n.text) })
}

// add makes a further interface's row add its MACs to the machine.
func (s *sheet) add(m *machine) {
	name := hostText(cmp.Or(m.name, m.hostname))
	first := s.byName[name]
	if first == nil {
		s.machines = append(s.machines, m)
		if s.byName != nil && name != "" {
			s.byName[name] = m
		}
		return
	}
	for _, r := range m.roles {
		first.addRole(r, m.rolesAt)
	}
	for _, mac := range m.macs {
		first.addMAC(mac)
	}
	switch {
	case !m.address.IsValid() || m.address.is(first.address):
	case first.address.IsValid():
		s.dropf(m.address.at, "%s has the address on line %d; add this one under interfaces", name, first.address.at.Line)
	default:
		first.address, first.gateway, first.dns = m.address, m.gateway, m.dns
		first.boot, first.nics, first.carrier = m.boot, m.nics, m.carrier
	}
}
