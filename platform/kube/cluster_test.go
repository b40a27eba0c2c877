package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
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
		before, err := cluster.credentials()
		if err != nil {
			t.Fatal(err)
		}
		cluster.own.issuedAt = time.Now().Add(-age)
		if after, err := cluster.credentials(); err != nil || (after.transport == before.transport) != kept {
			t.Errorf("at an age of %s, kept should be %t: %v", age, kept, err)
		}
	}
}

func TestTheClientUsesTheCurrentCredentials(t *testing.T) {
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"items": [{"metadata": {"name": "w1"}}]}`)
	}))
	defer api.Close()
	endpoint, endpointErr := inventory.ParseEndpoint("localhost:" + api.URL[strings.LastIndex(api.URL, ":")+1:])
	keys, err := NewKeys("")
	if err := errors.Join(endpointErr, err); err != nil {
		t.Fatal(err)
	}
	cluster, err := OpenCluster(keys, lifecycle.Cluster{Endpoint: endpoint, Address: netip.MustParseAddr("127.0.0.1")})
	if err != nil {
		t.Fatal(err)
	}

	cluster.own = credentials{issuedAt: time.Now(), transport: api.Client().Transport}
	if nodes, err := cluster.Nodes(t.Context()); err != nil || len(nodes) != 1 {
		t.Errorf("got %v, %v", nodes, err)
	}
	// Renewed credentials trust only the cluster's authority, which has not signed the test server's certificate.
	cluster.own.issuedAt = time.Now().Add(-ownCredentialLifetime)
	if _, err := cluster.Nodes(t.Context()); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("after a renewal, got %v", err)
	}
}
