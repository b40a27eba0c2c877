package inventory

import "net/netip"

// Index answers the lookups that every packet makes.
type Index struct {
	*Rack
	ByName    map[string]Machine
	ByMAC     map[MAC]Machine
	ByAddress map[netip.Addr]Machine // fixed addresses only
}

// NewIndex calls [Rack.Settle] on r, and indexes its machines.
func NewIndex(r *Rack) *Index {
	r.Settle()
	index := &Index{r, map[string]Machine{}, map[MAC]Machine{}, map[netip.Addr]Machine{}}
	for _, m := range r.Machines {
		index.ByName[m.Name] = m
		if m.Address.IsValid() {
			index.ByAddress[m.Address] = m
		}
		for _, mac := range m.MACs {
			index.ByMAC[mac] = m
		}
	}
	return index
}
