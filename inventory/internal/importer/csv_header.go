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
	colAboutBMC
	colSecret
	// The columns from here on are carried over.
	colName
	colHostname
	colDevice
	colInterface
	colParent
	colManagementOnly
	colLAG
	colBond
	colMAC
	colAddress
	colNetmask
	colGateway
	colDNS
	colVLAN
	colUntagged
	colMTU
	colStatus
	colRole
	colArch
	colSerial
	colDisk
	colDiskSerial
	colDiskWWN
	colBMC
	colBMCUser
	colGroup
	colTags
	colLabels
	colTaints
)

// headings has each column's names, squashed. NetBox writes them in its user's language.
var headings = byWord(map[column]string{
	colName:           "name machine machinename node nodename server servername host computer computername nom nombre nome naam",
	colHostname:       "hostname fqdn dnsname",
	colDevice:         "device devicename gerät appareil dispositivo", //nolint:misspell // French.
	colInterface:      "interface interfacename",
	colParent:         "parent parentinterface",
	colManagementOnly: "managementonly mgmtonly",
	colLAG:            "lag parentlag",
	colBond:           "bond bonded bonding bondmode bondingmode",
	colMAC:            "mac macs macaddr macaddress macaddresses hwaddr hwaddress hardwareaddress ethernetaddress physicaladdress",
	colAddress: "address addresses addr ip ips ipaddr ipaddress ipaddresses ipadresse ipv4 ipv4address ipv6 ipv6address " +
		"primaryip primaryip4 primaryipv4 primaryip6 primaryipv6 staticip fixedaddress hostip nodeip",
	colNetmask:    "netmask mask subnetmask prefix prefixlength prefixlen cidr subnet",
	colGateway:    "gateway gw defaultgateway router",
	colDNS:        "dns dnsserver dnsservers nameserver nameservers dns1 dns2 dns3 nameserver1 nameserver2 primarydns secondarydns",
	colVLAN:       "vlan vlans vlanid vlantag taggedvlans",
	colUntagged:   "untaggedvlan nativevlan",
	colMTU:        "mtu",
	colStatus:     "status statut estado stato",
	colRole:       "role roles noderole devicerole nodetype k8srole kubernetesrole rôle rolle rol ruolo",
	colArch:       "arch architecture cpuarch cpuarchitecture",
	colSerial:     "serial serialnumber serialno sn servicetag chassisserial",
	colDisk:       "disk diskpath diskdevice installdisk bootdisk osdisk",
	colDiskSerial: "diskserial diskserialnumber disksn installdiskserial bootdiskserial osdiskserial",
	colDiskWWN:    "wwn diskwwn",
	colGroup:      "group groups nodegroup nodepool",
	colTags:       "tags",
	colLabels:     "labels nodelabels",
	colTaints:     "taints",
})

var (
	secretHeading = regexp.MustCompile(`pass|pwd|secret|token|credential`)
	bmcHeading    = regexp.MustCompile(`bmc|baseboard|ipmi|(\bi ?)?drac|redfish|cimc|irmc|mgmt|management|out.?of.?band|\b(ilo|oob|xcc|imm)`)
	bmcAddress    = regexp.MustCompile(`^(ip(v4)?)?(addr(ess)?|url|host(name)?)?$`)
	notOwn        = regexp.MustCompile(`vendor|switch|router|gateway|gw|dns|ntp|pdu|\bnat\b|\bvip\b|virtual|\bold\b|wi-?fi|wlan`)
	remark        = regexp.MustCompile(`\(.*\)|\[.*\]`)
	// ofNetwork has the words that follow or precede a network's name, as in "storage VLAN" or "IP 2".
	ofNetwork = []struct {
		column
		pattern *regexp.Regexp
	}{
		{colMAC, regexp.MustCompile(`mac(s| ?add?r[a-z]*)?(\b|(\d))`)},
		{colAddress, regexp.MustCompile(`\b(ip(v[46])?( ?add?r[a-z]*)?)(\b|(\d))|\baddress\b`)},
		{colNetmask, regexp.MustCompile(`\b(netmask|mask|prefix|subnet)\b`)},
		{colVLAN, regexp.MustCompile(`\bvlan( id)?$`)},
		{colMTU, regexp.MustCompile(`\bmtu\b`)},
	}
)

// maxHeading keeps a title or a remark that mentions a MAC from passing for a heading.
const maxHeading = 40

// heading is what a column holds, and for which of a machine's networks. The main one has no name.
type heading struct {
	column
	network string
}

func headingOf(text string) heading {
	text = strings.ToLower(strings.ReplaceAll(text[:min(len(text), 4*maxHeading)], "_", " "))
	name := squash(remark.ReplaceAllString(text, ""))
	switch {
	case name == "" || headings[name] == colManagementOnly:
	case secretHeading.MatchString(text):
		return heading{column: colSecret}
	case bmcHeading.MatchString(text):
		return heading{column: ofBMC(bmcHeading.ReplaceAllString(text, ""))}
	case headings[name] == colOther && len(name) <= maxHeading && !notOwn.MatchString(text):
		for _, kind := range ofNetwork {
			if kind.pattern.MatchString(text) {
				return heading{kind.column, squash(kind.pattern.ReplaceAllString(text, "$3$5"))}
			}
		}
	}
	return heading{column: headings[name]}
}

func ofBMC(text string) column {
	switch name := squash(text); {
	case strings.Contains(name, "user") || name == "login":
		return colBMCUser
	case bmcAddress.MatchString(name):
		return colBMC
	}
	return colAboutBMC
}

// header is the row that names the columns.
type header struct {
	row
	separator byte
	headings  []heading
	// score counts the columns that are carried over. It is zero if the row is no header.
	score int
}

const (
	// maxTitleRows is how many rows, empty ones aside, may stand above the header.
	maxTitleRows = 50
	// maxColumns is the most that Excel has, and it may write a separator for each.
	maxColumns = 16_384
	// maxHeadings counts the header's cells up to the last that is not empty.
	maxHeadings = 1000
)

// findHeader tries each separator, and takes the row in which it knows the most columns, or else the widest
// that holds no address. That also gets past Excel's "sep=;" line, which need not be believed.
func findHeader(text string) (best header) {
	for _, separator := range []byte(",;\t|") {
		seen := 0
		for r := range rows(text, separator) {
			if width(r.cells) == 0 {
				continue
			}
			if h := asHeader(r, separator); h.score > best.score || best.score == 0 && seen == 0 && len(h.cells) > len(best.cells) {
				best = h
			}
			if seen++; seen > maxTitleRows {
				break
			}
		}
	}
	return best
}

func asHeader(r row, separator byte) header {
	isData := func(cell string) bool { return isMAC(cell) || likeIPv4.MatchString(cell) }
	if len(r.cells) > maxColumns || width(r.cells) > maxHeadings || slices.ContainsFunc(r.cells[:width(r.cells)], isData) {
		return header{}
	}
	h := header{row: r, separator: separator, headings: collect.Map(r.cells, headingOf)}
	score := collect.Count(h.headings, func(h heading) bool { return h.column >= colName })
	if score > 1 && h.has(colMAC, colName, colHostname, colDevice, colInterface) || slices.Contains(h.headings, heading{column: colMAC}) {
		h.score = score
	}
	return h
}

// has reports whether there is any of the columns.
func (h header) has(columns ...column) bool {
	return slices.ContainsFunc(h.headings, func(h heading) bool { return slices.Contains(columns, h.column) })
}

// width leaves out the cells that trailing separators make.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}
