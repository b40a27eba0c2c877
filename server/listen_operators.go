package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/backup"
	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/operatorapi"
	"github.com/pilotlight/pilotlight/server/sockets"
	"github.com/pilotlight/pilotlight/server/trust"
)

func (d *daemon) listenForOperators() error {
	listener, err := sockets.Listen("the operator API (--listen)", d.Listen)
	if err != nil {
		return err
	}
	listener = sockets.OperatorGuard(d.drops.counter("operator")).Wrap(listener)
	d.closers = append(d.closers, func() { listener.Close() })
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	url := "http://" + listener.Addr().String()
	settings, err := d.authority.ServerConfig(append(hostNames(), bound.Addr().Unmap().WithZone("").String())...)
	if err != nil {
		return err
	}
	settings.ClientAuth = tls.NoClientCert // Or browsers would ask for one.
	if bound.Addr().IsLoopback() {
		// The CLI verifies the daemon by TLS. Browsers and Prometheus need not.
		listener = sockets.OptionalTLS(listener, settings)
	} else {
		listener, url = tls.NewListener(listener, settings), "https://"+listener.Addr().String()
		if bound.Addr().IsUnspecified() {
			url = "https://" + netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), bound.Port()).String()
		}
	}

	if d.statusPage = url; d.ports != nil && bound.Addr().IsUnspecified() {
		d.statusPage = "https://" + netip.AddrPortFrom(d.ports.addr, bound.Port()).String()
	} else if d.ports != nil && bound.Addr().IsLoopback() {
		d.statusPage += " on the appliance, " + d.ports.addr.String()
	}

	tokens, err := trust.OpenTokens(d.store, filepath.Join(d.DataDir, wire.TokenFile))
	err = errors.Join(err,
		d.publish(wire.CAFile, d.authority.PEM()), // First, since a client that finds the URL needs it.
		d.publish(wire.URLFile, []byte(url+"\n")),
	)
	api := &operatorapi.API{
		Certificates: d.certificates,
		Store:        d.store,
		Cluster:      d.cluster,
		Upkeep:       d.upkeep,
		Fetcher:      d.fetcher,
		Updates:      d.updates,
		Pusher:       d.pusher,
		Assets:       d.assets,
		Power:        d.power,
		Checks:       append([]inventory.Check{d.fitsHost}, RackChecks...),
		Apply:        d.apply,
		Preflight:    d.preflight,
		Status:       d.status,
		Backup:       d.takeBackup,
		Logs:         d.logs,
		Support:      d.supportBundler(),
		Tokens:       tokens,
		Log:          d.Log,
		Version:      d.Version,
	}
	d.parts = append(d.parts, d.power.Run, func(ctx context.Context) error {
		d.Log.Info("serving the status page and API", "url", url)
		return serveHTTP(ctx, listener, d.httpServer(api.Handler()))
	})
	return err
}

// publish writes a file for clients. One that is right already is enough, so that a full disk stops no start.
func (d *daemon) publish(name string, content []byte) error {
	path := filepath.Join(d.DataDir, name)
	err := renameio.WriteFile(path, content, 0o644, renameio.WithTempDir(d.DataDir))
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) {
		return nil
	}
	return err
}

// hostNames lists the names and addresses by which this host may be called.
func hostNames() []string {
	names := []string{"localhost"}
	if name, err := os.Hostname(); err == nil {
		names = append(names, name)
	}
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok {
			names = append(names, network.IP.String())
		}
	}
	return names
}

func (d *daemon) takeBackup() (*backup.Archive, error) {
	return backup.Take(backup.Source{
		DataDir: d.DataDir, Store: d.store, Assets: d.assets.Essentials, Version: d.Version, Address: d.backupAddress(),
	})
}

// backupAddress is the one that a restored appliance most needs to have.
func (d *daemon) backupAddress() netip.Addr {
	for _, known := range d.store.ApplianceAddresses() {
		if len(known.Machines) > 0 {
			return known.Address
		}
	}
	old, _ := d.store.Restored()
	return cmp.Or(old, d.address())
}
