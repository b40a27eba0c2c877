package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// facts is a rack or a machine laid flat, so that two can be compared: the path
// of each field that is set, and its value or the items of its list.
type facts map[string][]string

// factsOfRack leaves out what machines inherit, which shows in their own facts.
func factsOfRack(r *inventory.Rack) facts {
	bare := *r
	bare.Settings, bare.Groups, bare.Machines, bare.Files, bare.Network.Subnets = inventory.Settings{}, nil, nil, nil, nil
	bare.Shared = inventory.Shared{}
	f := facts{}
	f.add("", reflect.ValueOf(bare))
	for _, subnet := range r.Network.Subnets {
		f.addSubnet(subnet)
	}
	if r.Kubernetes != nil {
		f.addTopology(r.Topology())
	}
	return f
}

// addTopology adds what follows from the machines' roles, and a running cluster depends on.
func (f facts) addTopology(t inventory.Topology) {
	f.add("kubernetes.endpoint", reflect.ValueOf(t.Endpoint))
	f["topology.apiServerPort"] = []string{fmt.Sprint(t.BindPort)}
	f["topology.virtualAddress"] = []string{"none"}
	if len(t.Holders) > 0 && len(t.Balancers) > 0 {
		f["topology.virtualAddress"] = []string{"on the load balancers"}
	} else if len(t.Holders) > 0 {
		f["topology.virtualAddress"] = []string{"on the control planes"}
	}
	members := collect.Map(t.Etcd, func(m inventory.Machine) string { return m.Name + " at " + m.Address.String() })
	slices.Sort(members)
	f["topology.etcd"] = collect.Or(members, []string{"stacked"})
}

// factsOfMachine has all that m inherits, and what its disk takes from the rest
// of the rack. addr, which may be zero, says which subnet that is.
func factsOfMachine(r *inventory.Rack, m inventory.Machine, addr netip.Addr) facts {
	f := facts{}
	m.Settings = r.SettingsOf(m)
	m.Hostname = inventory.HostnameOf(m, m.Hostname)
	m.Interfaces = collect.Merge(nil, m.Interfaces, func(link, _ inventory.Interface) inventory.Interface {
		if link.Bond != nil {
			link = inventory.Interface{Bond: &inventory.Bond{Members: collect.Or(link.Bond.Members, m.MACs)}}.Over(link)
		}
		if !link.UsesDHCP() {
			link.DHCP = nil
		}
		return link
	})
	m.Proxy = r.ProxyOf(m)
	f.add("", reflect.ValueOf(m))
	delete(f, "bmc.password") // It only says where the password is given. The store compares the passwords.
	for field, snippets := range map[string][]inventory.Snippet{"butane": m.Butane, "ignition": m.Ignition} {
		for i, s := range snippets {
			digest := r.SnippetDigests()[s]
			if digest == "" {
				digest = inventory.DigestOf(s)
			}
			f[field][i] = fmt.Sprintf("%s (%s)", s.Name(), digest)
		}
	}

	f.add("os", reflect.ValueOf(r.OS))
	f.add("trustedCAs", reflect.ValueOf(r.TrustedCAs))
	if subnet, found := r.SubnetOf(cmp.Or(addr, m.Address)); found {
		subnet.Pool = inventory.Pool{}
		f.addSubnet(subnet)
		if len(subnet.DNS) == 0 {
			f.add("network", reflect.ValueOf(inventory.Network{Domain: r.Network.Domain, ServeDNS: r.Network.ServeDNS}))
		}
		if len(subnet.NTP) == 0 {
			f.add("network", reflect.ValueOf(inventory.Network{ServeNTP: r.Network.ServeNTP}))
		}
	}
	if k := r.Kubernetes; k != nil && (r.KubernetesOf(m) != nil || r.Topology().RunsEtcd(m)) {
		fixed := inventory.Kubernetes{Version: k.Version, ImageRepository: k.ImageRepository, ServiceCIDR: k.ServiceCIDR}
		f.add("kubernetes", reflect.ValueOf(fixed))
	}
	return f
}

// inheritAlike reports whether one entry has the same facts in both racks, which is much quicker than working those out.
func inheritAlike(a, b *inventory.Rack) bool {
	shared := func(r *inventory.Rack) string {
		bare := *r
		bare.Machines, bare.Files = nil, nil
		return inventory.DigestOf([]any{bare, r.SnippetDigests(), len(r.Topology().Etcd) > 0})
	}
	return shared(a) == shared(b)
}

func (f facts) addSubnet(subnet inventory.Subnet) {
	f.add("network.subnets["+subnet.CIDR.String()+"]", reflect.ValueOf(subnet))
}

func (f facts) add(path string, v reflect.Value) {
	below := func(key string) string { return strings.Trim(path+"."+key, ".") }
	if !v.IsValid() || v.IsZero() {
		return
	}
	if _, isText := v.Interface().(fmt.Stringer); isText {
		f[path] = []string{textOf(v)}
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() {
				f.add(below(name), value)
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			inner := reflect.ValueOf(value.Interface())
			if inner.Kind() == reflect.Struct || inner.Kind() == reflect.Map && inner.Len() > 0 {
				f.add(below(key.String()), inner)
			} else {
				// An empty label is still one, and {} may be there to clear a default.
				f[below(key.String())] = []string{textOf(value)}
			}
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			f[path] = append(f[path], textOf(item))
		}
	case reflect.Pointer:
		if v.Elem().Kind() == reflect.Struct {
			known := len(f)
			if f.add(path, v.Elem()); len(f) == known {
				f[path] = []string{"{}"} // Its presence is the setting.
			}
			return
		}
		fallthrough
	default:
		f[path] = []string{textOf(v)}
	}
}

func textOf(v reflect.Value) string {
	if v.Kind() == reflect.String {
		return v.String()
	}
	if text, ok := v.Interface().(fmt.Stringer); ok {
		return text.String()
	}
	encoded, _ := json.Marshal(v.Interface())
	return string(encoded)
}
