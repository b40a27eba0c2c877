package inventory

import "net/netip"

// Index answers the lookups that every packet makes.
type Index struct {
	*Rack
	byName    map[string]*Machine
	byMAC     map[MAC]*Machine
	byAddress map[netip.Addr]*Machine
}

// NewIndex calls [Rack.Settle] on r, and indexes its machines.
func NewIndex(r *Rack) *Index {
	r.Settle()
	n := len(r.Machines)
	index := &Index{r, make(map[string]*Machine, n), make(map[MAC]*Machine, n), make(map[netip.Addr]*Machine, n)}
	for i := range r.Machines {
		m := &r.Machines[i]
		index.byName[m.Name] = m
		if m.Address.IsValid() {
			index.byAddress[m.Address] = m
		}
		for _, mac := range m.MACs {
			index.byMAC[mac] = m
		}
	}
	return index
}

// ByName finds a machine by its name.
func (x *Index) ByName(name string) (m Machine, listed bool) { return found(x.byName[name]) }

// ByMAC finds a machine by any of its MACs.
func (x *Index) ByMAC(mac MAC) (m Machine, listed bool) { return found(x.byMAC[mac]) }

// ByAddress finds a machine by its fixed address.
func (x *Index) ByAddress(addr netip.Addr) (m Machine, listed bool) { return found(x.byAddress[addr]) }

func found(m *Machine) (Machine, bool) {
	if m == nil {
		return Machine{}, false
	}
	return *m, true
}
