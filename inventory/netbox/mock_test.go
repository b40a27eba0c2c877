package netbox

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	v1Token = "0123456789abcdef0123456789abcdef01234567"
	v2Token = "nbt_examplekey12.exampleSecret0123456789exampleSecret0123"
)

// record is a JSON object. The mock spells the fields itself, so that it cannot share a mistake with the client.
type record = map[string]any

// exchange is a request to the mock, and its answer.
type exchange struct {
	path   string
	query  url.Values
	answer []byte
}

// mock is the part of NetBox that the client calls.
type mock struct {
	// release is such as "4.2", and compares as text.
	release, basePath, token string
	maxPageSize              int
	tables                   map[string][]record

	mu        sync.Mutex
	exchanges []exchange
}

func newMock(release string) *mock {
	return &mock{release: release, token: v1Token, maxPageSize: 1000, tables: map[string][]record{}}
}

// serve starts a server with TLS.
func serve(t *testing.T, handler http.Handler) Server {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return Server{URL: server.URL, Token: v1Token, Roots: roots}
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	path, _ := strings.CutPrefix(r.URL.Path, m.basePath+"/api/")
	query, keyword := r.URL.Query(), map[bool]string{false: "Token ", true: "Bearer "}[m.token == v2Token]
	switch {
	case m.tables[path] == nil:
		http.NotFound(w, r)
	case r.Method != http.MethodGet || len(r.RequestURI) > 4094-len("GET  HTTP/1.1"):
		http.Error(w, "not a GET that gunicorn takes", http.StatusBadRequest)
	case r.Header.Get("Authorization") != keyword+m.token:
		http.Error(w, `{"detail": "Invalid token"}`, http.StatusForbidden)
	case m.release >= "4.6" && query.Has("start") && query.Has("offset"):
		http.Error(w, `["start and offset exclude each other"]`, http.StatusBadRequest)
	default:
		answer, _ := json.Marshal(m.page(path, query))
		m.exchanges = append(m.exchanges, exchange{path, query, answer})
		_, _ = w.Write(answer)
	}
}

func (m *mock) page(path string, query url.Values) record {
	number := func(name string) int { n, _ := strconv.Atoi(query.Get(name)); return n }
	limit := min(cmp.Or(number("limit"), 50), m.maxPageSize)
	rows := collect.Filter(m.tables[path], func(row record) bool { return matches(row, query) })
	page, more := record{"count": len(rows), "next": nil, "previous": nil}, false
	if m.release >= "4.6" && query.Has("start") {
		rows = collect.Filter(rows, func(row record) bool { return row["id"].(int) >= number("start") })
		page["count"], more = nil, len(rows) >= limit
	} else {
		slices.Reverse(rows) // Without a cursor the order is not that of the IDs.
		rows = rows[min(number("offset"), len(rows)):]
		more = len(rows) > limit
	}
	if more {
		page["next"] = "http://netbox.invalid/api/" + path // As behind a proxy that does not pass the host on.
	}
	results, fields := []record{}, strings.Split(query.Get("fields"), ",")
	for _, row := range rows[:min(limit, len(rows))] {
		row = maps.Clone(row)
		maps.DeleteFunc(row, func(name string, _ any) bool {
			return name == "filters" || m.release >= "4.0" && query.Has("fields") && !slices.Contains(fields, name)
		})
		results = append(results, row)
	}
	page["results"] = results
	return page
}

// matches ignores a filter that it does not know, as NetBox does.
func matches(row record, query url.Values) bool {
	for name, has := range row["filters"].(url.Values) {
		hits := collect.Count(query[name], func(wanted string) bool {
			return slices.Contains(has, wanted) || name == "name__ie" && strings.EqualFold(has[0], wanted)
		})
		if query.Has(name) && hits == 0 || name == "tag" && hits < len(query[name]) {
			return false
		}
	}
	return true
}

// add stores an object, and returns it.
func (m *mock) add(path string, row record, filters url.Values) record {
	row["id"] = 1_000_000 + 2*len(m.tables[path]) // Long, and with gaps.
	row["url"], row["display"] = fmt.Sprintf("http://netbox.invalid/api/%s%d/", path, row["id"]), "anything"
	if m.release >= "4.1" {
		row["display_url"] = strings.Replace(row["url"].(string), "/api", "", 1)
	}
	filters["id"], row["filters"] = idOf(row), filters
	m.tables[path] = append(m.tables[path], row)
	return row
}

func idOf(row record) []string { return []string{fmt.Sprint(row["id"])} }

// brief is the form that an object has within another.
func brief(row record, fields ...string) record {
	if row == nil {
		return nil
	}
	nested := record{}
	for _, name := range append(fields, "id", "url", "display") {
		if value, ok := row[name]; ok {
			nested[name] = value
		}
	}
	return nested
}

func labelled(value string) record {
	label := map[string]string{"lag": "Link Aggregation Group (LAG)", "25gbase-x-sfp28": "SFP28 (25GE)", "vip": "VIP", "dhcp": "DHCP"}[value]
	return record{"value": value, "label": cmp.Or(label, strings.ToUpper(value[:1])+value[1:])}
}

func (m *mock) named(path, name, slug string) record {
	return m.add(path, record{"name": name, "slug": slug}, url.Values{"slug": {slug}, "name__ie": {name}})
}

func (m *mock) rack(name string, site record) record {
	return m.add("dcim/racks/", record{"name": name, "site": brief(site, "name", "slug")}, url.Values{"name__ie": {name}, "site_id": idOf(site)})
}

func (m *mock) device(name any, role string, rack record, tags ...record) record {
	return m.add("dcim/devices/", record{
		"name": name, "status": labelled("active"), "serial": "", "primary_ip4": nil, "oob_ip": nil,
		"role": brief(m.named("dcim/device-roles/", role, role), "name", "slug"),
		"tags": append([]record{}, collect.Map(tags, func(tag record) record { return brief(tag, "name", "slug", "display_url") })...),
	}, url.Values{
		"site_id": idOf(rack["site"].(record)), "rack_id": idOf(rack),
		"tag": collect.Map(tags, func(tag record) string { return tag["slug"].(string) }),
	})
}

func (m *mock) iface(device record, name, kind, mac string, more record) record {
	row := record{
		"device": brief(device, "name"), "name": name, "type": labelled(kind), "enabled": true, "mgmt_only": false, "mtu": nil,
		"lag": nil, "parent": nil, "untagged_vlan": nil, "tagged_vlans": []record{}, "mac_address": nil, "_occupied": false,
	}
	macs := []record{}
	if mac != "" {
		row["mac_address"], macs = mac, append(macs, m.mac(mac))
	}
	if m.release >= "4.2" {
		row["mac_addresses"] = macs
	}
	maps.Copy(row, more)
	return m.add("dcim/interfaces/", row, url.Values{"device_id": idOf(device)})
}

func (m *mock) mac(mac string) record {
	return brief(m.add("dcim/mac-addresses/", record{"mac_address": mac}, url.Values{}), "mac_address")
}

func (m *mock) vlan(vid int) record {
	return brief(m.add("ipam/vlans/", record{"name": fmt.Sprint("vlan", vid), "vid": vid}, url.Values{}), "name", "vid")
}

func (m *mock) address(iface record, address string, more record) record {
	version := map[bool]int{false: 4, true: 6}[strings.Contains(address, ":")]
	row := record{
		"address": address, "family": record{"value": version, "label": fmt.Sprint("IPv", version)}, "status": labelled("active"),
		"role": nil, "assigned_object_type": "dcim.interface", "assigned_object_id": iface["id"],
	}
	maps.Copy(row, more)
	nested := brief(m.add("ipam/ip-addresses/", row, url.Values{"device_id": idOf(iface["device"].(record))}), "address", "family")
	if m.release < "4.0" {
		nested["family"] = version
	}
	return nested
}

const nic = "25gbase-x-sfp28"

// link is how an interface names its LAG or its parent.
func link(iface record) record {
	nested := brief(iface, "name", "_occupied", "display_url")
	device := maps.Clone(iface["device"].(record))
	if nested["display_url"] != nil {
		device["display_url"] = strings.Replace(device["url"].(string), "/api", "", 1)
	}
	nested["device"] = device
	return nested
}

// bonded adds the nth server with two bonded NICs, a storage VLAN and a BMC.
func (m *mock) bonded(n int, name, role string, rack record, tags ...record) {
	d := m.device(name, role, rack, tags...)
	mac := func(port int) string { return fmt.Sprintf("52:54:00:%02X:%02X:%02X", port, n>>8, n&255) }
	ip := func(network int) string { return fmt.Sprintf("10.%d.%d.%d/16", network, n/200, 10+n%200) }
	bond := m.iface(d, "bond0", "lag", "", record{"mtu": 9000, "untagged_vlan": m.vlan(10), "tagged_vlans": []record{m.vlan(20)}})
	m.iface(d, "eno1", nic, mac(1), record{"lag": link(bond)})
	m.iface(d, "eno2", nic, mac(2), record{"lag": link(bond)})
	storage := m.iface(d, "bond0.20", "virtual", "", record{"parent": link(bond), "untagged_vlan": m.vlan(20)})
	m.address(storage, ip(20), nil)
	d["serial"], d["primary_ip4"] = fmt.Sprint("SN", n), m.address(bond, ip(10), nil)
	d["oob_ip"] = m.address(m.iface(d, "idrac", nic, mac(3), record{"mgmt_only": true}), ip(99), nil)
}

// withRacks adds a rack A1 at each of two sites. The one in Amsterdam has two servers, and what else a rack holds.
func (m *mock) withRacks() (amsterdam record) {
	amsterdam = m.rack("A1", m.named("dcim/sites/", "Amsterdam 1", "ams1"))
	k8s, gpu := m.named("extras/tags/", "Kubernetes", "k8s"), m.named("extras/tags/", "GPU", "gpu")
	m.named("extras/tags/", "Unused", "unused")
	m.bonded(1, "cp1", "control-plane", amsterdam, k8s)
	m.bonded(2, "w1", "server", amsterdam, k8s, gpu)
	m.iface(m.device("tor1", "tor-switch", amsterdam), "Ethernet1", nic, "52:54:00:FF:00:01", nil)
	m.device("pdu1", "pdu", amsterdam)
	m.device("old1", "server", amsterdam)["status"] = labelled("offline")
	m.device(nil, "server", amsterdam)
	m.bonded(3, "w9", "server", m.rack("A1", m.named("dcim/sites/", "Frankfurt 1", "fra1")), gpu)
	return amsterdam
}

// withOddServers adds servers that are documented in less tidy ways.
func (m *mock) withOddServers(rack record) {
	d := m.device("shared-nic", "server", rack)
	eno1 := m.iface(d, "eno1", nic, "52:54:00:AA:00:01", record{"mgmt_only": true})
	d["primary_ip4"], d["oob_ip"] = m.address(eno1, "10.10.1.1/16", record{"status": labelled("dhcp")}), m.address(eno1, "10.99.1.1/16", nil)
	m.address(eno1, "2001:db8::1/64", nil)
	m.address(eno1, "10.10.1.100/16", record{"role": labelled("vip")})
	m.address(eno1, "10.10.1.101/16", record{"status": labelled("deprecated")})
	eno2 := m.iface(d, "eno2", nic, "52:54:00:AA:00:02", record{"enabled": false})
	m.iface(d, "eno2.30", "virtual", "", record{"parent": link(eno2)})
	m.iface(d, "lo", "virtual", "", nil)

	d = m.device("bmc-is-primary", "server", rack)
	m.iface(d, "eno1", nic, "52:54:00:AA:00:03", nil)
	d["primary_ip4"] = m.address(m.iface(d, "ilo", nic, "", record{"mgmt_only": true}), "10.99.1.2/16", nil)

	d = m.device("unmarked", "server", rack)
	m.iface(d, "eno1", nic, "", record{"mac_addresses": []record{m.mac("52:54:00:AA:00:04")}})
	m.iface(d, "eno2", nic, "", record{"mac_addresses": []record{m.mac("52:54:00:AA:00:05"), m.mac("52:54:00:AA:00:06")}})
	d["oob_ip"] = m.address(m.iface(d, "ipmi", nic, "", nil), "10.99.1.3/16", nil)

	m.bonded(4, "twin", "server", rack)
	m.bonded(5, "Twin", "server", rack)
}
