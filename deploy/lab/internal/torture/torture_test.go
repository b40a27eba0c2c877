package torture

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

func TestALedgerOfLeasesNoticesBrokenPromises(t *testing.T) {
	var l Leases
	first, second := netip.MustParseAddr("198.18.0.2"), netip.MustParseAddr("198.18.0.3")
	if err := l.enter(client{mac: net.HardwareAddr{2, 0, 0, 0, 0, 1}}, first); err != nil {
		t.Fatal(err)
	}
	for want, err := range map[string]error{
		"given twice":    l.enter(client{mac: net.HardwareAddr{2, 0, 0, 0, 0, 2}}, first),
		"lost its lease": l.enter(l.clients[0], second),
		`held by ""`:     l.Audit(func() ([]Lease, error) { return nil, nil }),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALedgerOfWritesNoticesAServerThatForgets(t *testing.T) {
	w := Writes{Call: func(context.Context, string, string, string) (int, []byte) { return http.StatusOK, []byte("{}") }}
	if err := w.Run(t.Context(), rand.New(rand.NewPCG(1, 1))); err == nil || !strings.Contains(err.Error(), "is at 0, though 1 was acknowledged") {
		t.Errorf("got %v", err)
	}
}
