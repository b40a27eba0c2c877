package kube

import (
	"net/netip"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestOwnCredentialsAreKeptUntilTheyAgeOrTheClockGoesBack(t *testing.T) {
	keys, err := NewKeys("")
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := OpenCluster(keys, lifecycle.Cluster{Address: netip.MustParseAddr("192.0.2.10")})
	if err != nil {
		t.Fatal(err)
	}
	for age, kept := range map[time.Duration]bool{time.Hour: true, 13 * time.Hour: false, -72 * time.Hour: false} {
		before, err := cluster.API()
		if err != nil {
			t.Fatal(err)
		}
		cluster.issuedAt = time.Now().Add(-age)
		if after, err := cluster.API(); err != nil || (after.Transport == before.Transport) != kept {
			t.Errorf("at an age of %s, kept should be %t: %v", age, kept, err)
		}
	}
}
