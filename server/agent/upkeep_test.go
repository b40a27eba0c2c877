package agent

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"log/slog"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/node"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/logs"
	"github.com/pilotlight/pilotlight/server/machineapi"
	"github.com/pilotlight/pilotlight/server/reconcile"
	"github.com/pilotlight/pilotlight/server/trust"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const oneMachine = `
apiVersion: pilotlight/v1
kind: Rack
name: demo
network: {subnets: [{cidr: 192.0.2.0/24}]}
os: {version: 4593.2.5}
machines: [{name: w1, macs: ["02:00:00:00:00:01"], address: 192.0.2.11}]
`

// installedLongAgo returns an agent whose certificate has ended, with the authority
// that signed it, and the machine API of a daemon that has extended that authority.
func installedLongAgo(t *testing.T) (*agent, *machineapi.API) {
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	db, err := store.Open(filepath.Join(t.TempDir(), "inventory.db"), log)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	file, err := rackfile.Parse([]byte(oneMachine))
	must(t, err)
	_, err = db.Apply(file)
	must(t, err)

	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	began := time.Now().AddDate(-11, 0, 0)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "pilotlight"}, NotBefore: began, NotAfter: began.AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	must(t, err)
	caPEM := pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(caKey)
	must(t, err)
	_, err = db.Key("appliance.pem", func() ([]byte, error) { return append(keyPEM, caPEM...), nil })
	must(t, err)
	api := serveMachineAPI(t, db, log)

	run := func(context.Context, string, ...string) ([]byte, error) { return nil, nil }
	a := &agent{
		config: protocol.AgentConfig{Machine: "w1", Appliance: api.Planner.Address, CA: string(caPEM)},
		system: system{node.Host{Root: t.TempDir(), Run: run}},
		log:    log,
		puller: new(puller),
	}
	request, err := a.certificateRequest()
	must(t, err)
	csr, err := x509.ParseCertificateRequest(request)
	must(t, err)
	own := &x509.Certificate{Subject: pkix.Name{CommonName: "w1"}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter}
	der, err = x509.CreateCertificate(rand.Reader, own, ca, csr.PublicKey, caKey)
	must(t, err)
	must(t, a.saveCertificate(der))
	must(t, db.Amend("w1", func(state *lifecycle.State) (err error) {
		state.Phase, state.InstalledAt, state.DiskBootAt = inventory.PhaseInstalled, began, began
		state.AgentKey, err = protocol.KeyID(csr.PublicKey)
		return err
	}))
	return a, api
}

// serveMachineAPI has a planner, whose loop does not run.
func serveMachineAPI(t *testing.T, db *store.Store, log *slog.Logger) *machineapi.API {
	authority, err := trust.OpenAuthority(db)
	must(t, err)
	executable, err := os.Executable()
	must(t, err)
	assets, err := mirror.Open(mirror.Options{Dir: t.TempDir(), Executable: executable, Offline: true, Log: log})
	must(t, err)
	machines := fleet.New(db, assets, nil, "", log)
	planner := &reconcile.Planner{Loop: reconcile.NewLoop(machines, nil, nil), Authority: authority}
	api := &machineapi.API{Store: db, Assets: assets, Authority: authority, Planner: planner, Logs: logs.New(db), Log: log}
	server := httptest.NewUnstartedServer(api.Handler())
	api.Planner.Address = netip.MustParseAddrPort(server.Listener.Addr().String())
	server.TLS, err = authority.ServerConfig(api.Planner.Address.Addr().String())
	must(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)
	return api
}

func TestAnAgentTakesUpAnExtendedAuthority(t *testing.T) {
	a, api := installedLongAgo(t)
	extendedTo := api.Authority.Certificate().NotAfter
	// The first turn is given the step, and the second reports how it went.
	reissue := func(want string) (endsAt time.Time) {
		t.Helper()
		must(t, a.turnAtOnce(t.Context()))
		must(t, a.turnAtOnce(t.Context()))
		timeline, err := api.Store.Timeline("w1")
		must(t, err)
		if got := timeline[len(timeline)-1].Message; !strings.Contains(got, want) {
			t.Fatalf("the timeline ends with %q", got)
		}
		own, err := a.loadIdentity()
		must(t, err)
		return own.Leaf.NotAfter
	}

	// The authority's directory is missing. A new certificate would keep the step from being repeated.
	if endsAt := reissue("cannot renew its agent's certificate"); endsAt.After(time.Now()) {
		t.Fatalf("the certificate was replaced without the authority, and ends on %s", endsAt)
	}
	must(t, os.MkdirAll(filepath.Dir(a.Path(inventory.AgentConfigPath)), 0o700))
	if endsAt := reissue("its agent's certificate is renewed"); !endsAt.Equal(extendedTo) {
		t.Errorf("the certificate ends on %s, and the authority on %s", endsAt, extendedTo)
	}
	if trusted, _ := os.ReadFile(a.Path(inventory.ApplianceCAPath)); string(trusted) != string(api.Authority.PEM()) {
		t.Errorf("containerd is left with %q", trusted)
	}

	// What is on the disk serves the next start.
	text, err := os.ReadFile(a.Path(inventory.AgentConfigPath))
	must(t, err)
	a.config, a.appliance = protocol.AgentConfig{}, nil
	must(t, json.Unmarshal(text, &a.config))
	if must(t, a.turnAtOnce(t.Context())); a.report.Result != nil || a.config.CA != string(api.Authority.PEM()) {
		t.Errorf("it then performed %+v, trusting %q", a.report.Result, a.config.CA)
	}
	if shown := api.Store.State("w1").Running.Certificates; !shown[len(shown)-1].NotAfter.Equal(extendedTo) {
		t.Errorf("the daemon lists %+v", shown)
	}
}

// turnAtOnce is answered even if there is no step, since the machine's console is out of date.
func (a *agent) turnAtOnce(ctx context.Context) error {
	a.report.Shown = unknown
	return a.turn(ctx)
}
