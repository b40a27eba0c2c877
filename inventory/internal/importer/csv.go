package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// sheet reads the rows below a header.
type sheet struct {
	*rack
	header
	// networks are those besides the main one that have a column of addresses or VLANs.
	networks []string
}

func (r *rack) readCSV(text string) {
	s := sheet{rack: r, header: findHeader(text)}
	if s.score == 0 {
		r.faultf(r.place(s.line, ""), "has no header row that names a MAC column, or a name and one more column, as name,mac,address,role does; "+
			"the first row has %.40q, and the formats are %s", s.cells[:min(width(s.cells), 20)], formats)
		return
	}
	for above := range rows(text, s.separator) {
		if above.line == s.line {
			break
		}
		s.inherit(above)
	}
	s.settleColumns()
	// NetBox has checked what it exports.
	r.strict[r.file] = !s.has(colParent, colManagementOnly) &&
		!slices.ContainsFunc(s.cells, func(cell string) bool { return squash(cell) == "tenant" || squash(cell) == "oobip" })

	used := make([]bool, len(s.headings))
	for current := range rows(text, s.separator) {
		if current.line <= s.line || strings.HasPrefix(current.cells[0], "#") || s.repeatsHeader(current) {
			continue
		}
		values := 0
		for i, cell := range current.cells {
			if current.cells[i] = content(cell); current.cells[i] != "" && i < len(used) {
				used[i], values = true, values+1
				if s.headings[i].column >= colName {
					values += strings.Count(strings.Map(markSeparator, cell), ",")
				}
			}
		}
		if !s.count(values, s.place(current.line, "")) || !s.readRow(current) {
			return
		}
	}
	for i, h := range s.headings {
		if used[i] && h.column < colName {
			r.dropf(s.cell(s.line, i), "%s", whyDropped[h.column])
		}
	}
}

func markSeparator(r rune) rune {
	if strings.ContainsRune(listSeparators+"+/& \t", r) {
		return ','
	}
	return -1
}

var whyDropped = map[column]string{
	colOther:    "this heading is not one that is imported",
	colAboutBMC: "only a BMC's address and user name are imported",
	colSecret:   "passwords are not imported",
}

// settleColumns decides the meanings that depend on the other columns.
func (s *sheet) settleColumns() {
	rename := func(to column, from ...column) {
		for i, h := range s.headings {
			if slices.Contains(from, h.column) {
				s.headings[i].column = to
			}
		}
	}
	// In NetBox's exports of MACs and addresses, the parent is the device. In that of interfaces, it is an interface.
	if s.has(colInterface) && !s.has(colDevice, colName) {
		rename(colDevice, colParent)
	}
	if s.has(colName, colHostname) && !s.has(colInterface) && s.has(colRole, colHostname) {
		rename(colOther, colDevice, colParent)
	}
	if s.has(colDevice) {
		rename(colInterface, colName)
		rename(colName, colDevice)
		if s.has(colInterface) {
			rename(colOther, colStatus, colTags) // They are the interface's or the address's.
		}
	}
	// The first network is the main one, unless that has a column of its own.
	for _, h := range s.headings {
		if h.column == colAddress && !slices.Contains(s.networks, h.network) {
			s.networks = append(s.networks, h.network)
		}
	}
	main := s.networks[:min(len(s.networks), 1)]
	if slices.Contains(s.networks, "") {
		main = nil
	}
	s.networks = slices.DeleteFunc(slices.Clone(s.networks), func(network string) bool { return network == first(main) })
	for i, h := range s.headings {
		switch {
		case h.network == "" || slices.Contains(s.networks, h.network):
		case h.network == first(main) || h.column == colMAC:
			s.headings[i].network = ""
		case h.column == colVLAN:
			s.networks = append(s.networks, h.network)
		default:
			s.headings[i].column = colOther
		}
	}
}

// inherit reads a row above the header, in which a merged cell such as "BMC"
// may stand over the columns from its own up to the next such cell's.
func (s *sheet) inherit(above row) {
	underBMC := false
	for i := 1; i < len(s.headings) && width(above.cells) > 1; i++ {
		if i < len(above.cells) && above.cells[i] != "" {
			underBMC = headingOf(above.cells[i]).column == colBMC
		}
		if c := s.headings[i].column; underBMC && (c == colMAC || c == colAddress || c == colOther) {
			s.headings[i] = heading{column: ofBMC(s.cells[i])}
		}
	}
}

func (s *sheet) repeatsHeader(r row) bool {
	return slices.EqualFunc(r.cells[:width(r.cells)], s.cells[:width(s.cells)], strings.EqualFold)
}

func (s *sheet) cell(line, index int) place {
	return s.place(line, cmp.Or(strings.Join(strings.Fields(s.cells[index]), " "), fmt.Sprintf("column %d", index+1)))
}

// readRow reports whether the rows below can be read.
func (s *sheet) readRow(r row) bool {
	at, filled := s.place(r.line, ""), width(r.cells)
	switch {
	case r.unclosed:
		s.faultf(at, "a quotation mark opens a cell and none closes it")
	case len(r.cells) > maxColumns:
		s.faultf(at, "has more than %d cells", maxColumns)
		return false
	case filled > len(s.cells):
		s.faultf(at, "has %d cells, but the header has %d; put quotation marks around a cell that holds %q", filled, len(s.cells), s.separator)
	case filled == 1 && width(s.cells) > 1 && !isMAC(r.cells[0]) && s.headings[0].column != colMAC && slices.ContainsFunc(split(r.cells[0], ",;\t|"), isMAC):
		s.faultf(at, "is all one cell; separate its cells by %q, as the header does", s.separator)
	case filled > 0:
		cells := record{}
		for i, cell := range r.cells[:filled] {
			cells[s.headings[i]] = append(cells[s.headings[i]], s.cell(r.line, i).Values(cell)...)
		}
		// With a cell too few or too many, a password may have slid into a column whose values are printed.
		if s.has(colSecret) && (len(r.cells) < width(s.cells) || len(r.cells) > len(s.cells)) {
			trial := sheet{newRack(nil), s.header, s.networks}
			trial.machine(trial.host(cells, at), "")
			if len(trial.faults)+len(trial.dropped) > 0 || len(cells.of(colSecret)) == 0 && len(cells.of(colBMCUser)) > 0 {
				s.faultf(at, "has %d cells, but the header has %d, and they do not fit their columns", len(r.cells), width(s.cells))
				return true
			}
		}
		s.add(s.host(cells, at)).partial = s.has(colInterface)
	}
	return !r.unclosed
}
