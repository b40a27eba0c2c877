package inventory

import (
	"net/netip"
	"testing"
)

func TestUnlistedClientsCannotKeepMachinesOut(t *testing.T) {
	quota := Quota[netip.Addr]{PerClient: 1, Unlisted: 2, Total: 3}
	for i, tc := range []struct{ listed, want bool }{{false, true}, {false, true}, {false, false}, {true, true}, {true, false}} {
		if _, got := quota.Admit(netip.AddrFrom4([4]byte{192, 0, 2, byte(i)}), tc.listed); got != tc.want {
			t.Errorf("client %d: got %v", i, got)
		}
	}
}
