package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// host is an entry of a source.
type host struct {
	hosts.Host
	files []string
	// partial is true if the entry's own file may say more of the host: it is one interface, or one reservation.
	partial bool
	// joined is the host that this one has become part of.
	joined *host
	// bmcRef names the object that has the BMC's address or login.
	bmcRef objectName
}

func (r *rack) add(h hosts.Host) *host {
	r.hosts = append(r.hosts, &host{Host: h, files: []string{r.file}})
	return r.hosts[len(r.hosts)-1]
}

func (h *host) name() string { return hostText(word(cmp.Or(h.Name.Text, h.Hostname.Text), h.At)) }

// keys are the name, its first label, and each MAC after a dot.
func (h *host) keys() (keys []string) {
	if label, _, _ := strings.Cut(h.name(), "."); label != "" {
		keys = append(keys, h.name(), label)
	}
	for _, given := range collect.Flat(h.Ports, func(p hosts.Port) []value { return p.MACs }) {
		if mac, err := inventory.ParseMAC(given.Text); err == nil && mac.IsUnicast() {
			keys = append(keys, "."+mac.String())
		}
	}
	return keys
}

// continues reports whether h says more of an earlier host with which it has a key in common.
func (h *host) continues(earlier *host, key string) bool {
	if slices.Contains(earlier.files, h.files[0]) {
		return h.partial && key == h.name() && (h.Address.Text == "" || earlier.Address.Text == "" || agree(h.Address, earlier.Address))
	}
	return key[0] == '.' || key == h.name() || key == earlier.name()
}

// joinHosts makes one host of the entries that have a name or a MAC in common.
func (r *rack) joinHosts() []*host {
	byKey := map[string]*host{}
	for _, h := range r.hosts {
		whole := h
		for _, key := range h.keys() {
			earlier := byKey[key]
			for earlier != nil && earlier.joined != nil {
				earlier = earlier.joined
			}
			if earlier != nil && earlier != whole && h.continues(earlier, key) {
				r.merge(earlier, whole)
				whole = earlier
			}
			byKey[key] = whole
		}
	}
	return collect.Filter(r.hosts, func(h *host) bool { return h.joined == nil })
}

// agree is true of values of which one only adds a prefix length or a domain.
func agree(a, b value) bool {
	x, y := strings.ToLower(min(a.Text, b.Text)), strings.ToLower(max(a.Text, b.Text))
	return x == y || strings.HasPrefix(y, x+"/") || strings.HasPrefix(y, x+".")
}

func (h *host) singleValues() []*value {
	return []*value{
		&h.Name, &h.Hostname, &h.Status, &h.Serial, &h.Arch, &h.Address, &h.Gateway,
		&h.Disk.Serial, &h.Disk.WWN, &h.Disk.Path, &h.BMC.Address, &h.BMC.Username,
	}
}

func (r *rack) merge(h, more *host) {
	others := more.singleValues()
	for i, kept := range h.singleValues() {
		if other := others[i]; other.Text != "" && kept.Text != "" && !agree(*kept, *other) {
			r.dropf(other.At, "differs from %s:%d, which is kept", kept.At.File, kept.At.Line)
		} else if len(other.Text) > len(kept.Text) {
			*kept = *other
		}
	}
	h.Roles, h.Tags, h.Groups = append(h.Roles, more.Roles...), append(h.Tags, more.Tags...), append(h.Groups, more.Groups...)
	h.Labels, h.Taints, h.DNS = append(h.Labels, more.Labels...), collect.Or(h.Taints, more.Taints), collect.Or(h.DNS, more.DNS)
	h.Ports, h.files, more.joined = append(h.Ports, more.Ports...), collect.Unique(append(h.files, more.files...)), h
}

var (
	// NetBox exports a status in its user's language.
	active     = regexp.MustCompile(`(?i)^(active|actif|actief|aktiv|activo|attivo|ativo)\W*$`)
	inactive   = regexp.MustCompile(`(?i)^(offline|planned|staged|failed|inventory|decom.*|retired|inactive)$`)
	notAServer = regexp.MustCompile(`(?i)\b(switch|leaf|spine|router|firewall|pdu|ups|patch.panel|console.server|access.point)\b`)
)

// whySkipped is empty for an active server. Where some are called active, any other status means that a host is not.
func (h *host) whySkipped(someActive bool) string {
	reachable := h.Address.Text+h.BMC.Address.Text != "" ||
		slices.ContainsFunc(h.Ports, func(p hosts.Port) bool { return len(p.MACs)+len(p.Addresses) > 0 })
	other, isOther := collect.Find(h.Roles, func(role value) bool { return notAServer.MatchString(role.Text) })
	serves := func(role value) bool {
		_, known := roleOf(role.Text)
		return known || strings.Contains(strings.ToLower(role.Text), "server")
	}
	switch status := h.Status.Text; {
	case inactive.MatchString(status) || someActive && status != "" && !active.MatchString(status):
		return "its status is " + status
	case isOther:
		return "its role is " + other.Text
	case !reachable && !slices.ContainsFunc(h.Roles, serves):
		return "it has no MAC, no address and no server's role"
	}
	return ""
}
