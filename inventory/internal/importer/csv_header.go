package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// column is what a spreadsheet's column holds.
type column int

const (
	colOther column = iota
	colBMC
	colSecret
	colChassisSerial
	// The columns from here on are carried over.
	colName
	colHostname
	colDevice
	colInterface
	colManagementOnly
	colMAC
	colAddress
	colNetmask
	colGateway
	colDNS
	colVLAN
	colMTU
	colRole
	colArch
	colDisk
	colDiskSerial
	colDiskWWN
	colGroup
	colLabels
	colTaints
)

// headings lists each column's names, squashed.
var headings = map[column]string{
	colChassisSerial:  "serial serialnumber serialno sn",
	colName:           "name machine machinename node nodename server servername host computer computername",
	colHostname:       "hostname fqdn dnsname",
	colDevice:         "device devicename parent",
	colInterface:      "interface interfacename",
	colManagementOnly: "managementonly mgmtonly",
	colMAC:            "mac macs macaddr macaddress macaddresses hwaddr hwaddress hardwareaddress ethernetaddress physicaladdress",
	colAddress: "address addresses addr ip ips ipaddr ipaddress ipaddresses ipadresse ipv4 ipv4address ipv6 ipv6address " +
		"primaryip primaryip4 primaryipv4 primaryip6 primaryipv6 staticip fixedaddress hostip nodeip",
	colNetmask:    "netmask mask subnetmask prefix prefixlength prefixlen cidr subnet",
	colGateway:    "gateway gw defaultgateway router",
	colDNS:        "dns dnsserver dnsservers nameserver nameservers",
	colVLAN:       "vlan vlanid vlantag",
	colMTU:        "mtu",
	colRole:       "role roles noderole devicerole nodetype k8srole kubernetesrole",
	colArch:       "arch architecture cpuarch cpuarchitecture",
	colDisk:       "disk diskpath diskdevice installdisk bootdisk osdisk",
	colDiskSerial: "diskserial diskserialnumber disksn installdiskserial bootdiskserial osdiskserial",
	colDiskWWN:    "wwn diskwwn",
	colGroup:      "group groups nodegroup nodepool",
	colLabels:     "labels nodelabels",
	colTaints:     "taints",
}

var columnsByHeading = byWord(headings)

var (
	secretHeading = regexp.MustCompile(`pass|pwd|secret|token|credential`)
	bmcHeading    = regexp.MustCompile(`bmc|baseboard|ipmi|drac|redfish|cimc|irmc|mgmt|management|out.?of.?band|(^|[^a-z])(ilo|oob|xcc|imm)`)
	macHeading    = regexp.MustCompile(`mac(s|add?r[a-z]*)?([^a-z]|$)`)
	notOwnMAC     = regexp.MustCompile(`vendor|switch|router|gateway|wi-?fi|wlan`)
	remark        = regexp.MustCompile(`\(.*\)|\[.*\]`)
	numberedDNS   = regexp.MustCompile(`^(primary|secondary)?(dns|dnsserver|nameserver)\d?$`)
)

// maxHeading keeps a title or a remark that mentions a MAC from passing for a heading.
const maxHeading = 40

func columnOf(heading string) column {
	if heading == "" {
		return colOther
	}
	heading = strings.ToLower(heading)
	name := squash(remark.ReplaceAllString(heading, ""))
	switch {
	case columnsByHeading[name] == colManagementOnly:
	case secretHeading.MatchString(heading):
		return colSecret
	case bmcHeading.MatchString(heading):
		return colBMC
	case len(name) <= maxHeading && macHeading.MatchString(heading) && !notOwnMAC.MatchString(heading):
		return colMAC
	case numberedDNS.MatchString(name):
		return colDNS
	}
	return columnsByHeading[name]
}

// header is the row that names the columns.
type header struct {
	row
	separator byte
	columns   []column
	// score counts the columns that are carried over. It is zero if the row is no header.
	score int
}

// maxTitleRows is how many rows, empty ones aside, may stand above the header.
const maxTitleRows = 50

// findHeader tries each separator, and takes the row in which it knows the most
// columns. That also gets past Excel's "sep=;" line, which need not be believed.
func findHeader(text string) (best header) {
	for _, separator := range []byte(",;\t|") {
		seen := 0
		for r := range rows(text, separator) {
			if !slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" }) {
				continue
			}
			if h := asHeader(r, separator); h.score > best.score {
				best = h
			}
			seen++
			if seen > maxTitleRows {
				break
			}
		}
	}
	return best
}

const (
	// maxColumns is the most that Excel has, and it may write a separator for each.
	maxColumns = 16_384
	// maxHeadings counts the header's cells up to the last that is not empty.
	maxHeadings = 1000
)

func asHeader(r row, separator byte) header {
	if len(r.cells) > maxColumns || width(r.cells) > maxHeadings || slices.ContainsFunc(r.cells[:width(r.cells)], isMAC) {
		return header{}
	}
	h := header{row: r, separator: separator}
	h.columns = collect.Map(r.cells, func(cell string) column { return columnOf(cell[:min(len(cell), 4*maxHeading)]) })
	h.score = collect.Count(h.columns, func(c column) bool { return c >= colName })
	named := h.has(colName) || h.has(colHostname) || h.has(colDevice)
	onlyMACs := slices.ContainsFunc(r.cells, func(cell string) bool { return columnsByHeading[squash(cell)] == colMAC })
	if onlyMACs || h.score > 1 && h.has(colMAC) || named && h.has(colAddress) {
		return h
	}
	return header{}
}

func (h header) has(c column) bool { return slices.Contains(h.columns, c) }

// width leaves out the cells that trailing separators make.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}
