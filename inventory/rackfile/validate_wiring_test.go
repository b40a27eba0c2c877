package rackfile

import "testing"

func TestAnEntryWithoutMACsHasItsAddressesChecked(t *testing.T) {
	with := func(fields string) []byte {
		return append(forty(t, "groups:\n", "discovery: true\ngroups:\n", "11.0/24}", "11.0/24, pool: 10.0.11.5-10.0.11.9}"),
			"  - {name: new, groups: r650, bmc: {address: 'https://10.0.9.99'}, "+fields+"}\n"...)
	}
	_, err := Parse(with("address: 10.0.11.1"))
	wantError(t, err, "10.0.20.1/24 would go to new and to another")
	_, err = Parse(with("address: 10.0.10.99, interfaces: {storage: {addresses: 10.0.20.7/24}}"))
	wantError(t, err, "10.0.20.7 is already used")
	// The bond will be the primary interface, and so have this router next to it.
	_, err = Parse(with("address: 10.0.10.99, interfaces: {bond0: {routes: [{to: 192.0.2.0/24, via: 10.0.10.250}]}}"))
	must(t, err)
}
