package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/boot/sitedhcp"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/client"
	"github.com/pilotlight/pilotlight/server/doctor"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Diagnosis says whether this host can serve a rack.
type Diagnosis struct {
	// Failures counts the checks whose result is "fail".
	Failures int            `json:"failures"`
	Checks   []doctor.Check `json:"checks"`
	// Settings holds [DHCPSettings] for each program, if another server has a part to play.
	Settings map[string]string `json:"settings,omitempty"`
}

func (d *Diagnosis) add(checks ...doctor.Check) {
	d.Checks = append(d.Checks, checks...)
	d.Failures += collect.Count(checks, func(check doctor.Check) bool { return check.Result == doctor.Fail })
}

// Diagnose checks this host for a daemon with these options, whether or not one
// runs, and changes nothing. Without a RackFile it takes the running daemon's rack.
func Diagnose(ctx context.Context, opts Options) (Diagnosis, error) {
	e, err := newCheckup(ctx, opts)
	if err != nil {
		return Diagnosis{}, err
	}
	network, settings, err := e.checkNetwork(ctx)
	assets := e.checkAssets(ctx)
	disk := doctor.Disk(e.DataDir, assets[0].Result == doctor.OK)

	d := Diagnosis{Settings: settings}
	d.add(slices.Concat([]doctor.Check{e.checkRack()}, e.checkDaemon(), network, []doctor.Check{doctor.Clock(), disk}, assets)...)
	return d, errors.Join(err, ctx.Err())
}

// DHCPSettings returns the text with which a site's "dnsmasq", "kea" or "dhcpd"
// sends the rack's machines to a daemon with these options.
func DHCPSettings(ctx context.Context, opts Options, program string) (string, error) {
	if opts.Interface == "" {
		return "", errors.New("the settings hold the appliance's address; give --interface")
	}
	e, err := newCheckup(ctx, opts)
	if err != nil {
		return "", err
	}
	addr, err := e.address()
	if err != nil {
		return "", err
	}
	texts, err := sitedhcp.Settings(netip.AddrPortFrom(addr, httpPort), e.rack)
	if err == nil && texts[program] == "" {
		err = fmt.Errorf("there are no settings for %q; use one of: %s", program, strings.Join(slices.Sorted(maps.Keys(texts)), ", "))
	}
	return texts[program], err
}

// checkup is what the checks share.
type checkup struct {
	Options
	// daemon is nil if none answers, and daemonErr then says why.
	daemon    *client.Client
	daemonErr error
	// rack is nil if none is known.
	rack *inventory.Rack
	// served is nil unless a daemon answers machines.
	served *inventory.NetworkStatus
}

func newCheckup(ctx context.Context, opts Options) (e checkup, err error) {
	e.Options = opts
	e.daemon, e.rack, e.daemonErr = findDaemon(ctx, opts.DataDir)
	if e.daemon != nil {
		status, _ := e.daemon.Status(ctx) // The check of the assets reports a failure.
		e.served = status.Network
	}
	if opts.RackFile == "" {
		return e, nil
	}
	file, err := rackfile.EditRules(cmp.Or(e.rack, new(inventory.Rack)), RackChecks...).Read(opts.RackFile)
	if err == nil {
		e.rack = file.Rack
	}
	return e, err
}

// findDaemon looks only in the data directory, since a daemon elsewhere says
// nothing about this host.
func findDaemon(ctx context.Context, dataDir string) (*client.Client, *inventory.Rack, error) {
	if _, err := os.Stat(filepath.Join(dataDir, wire.URLFile)); err != nil {
		return nil, nil, err
	}
	daemon, err := client.New(client.Options{DataDir: dataDir})
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	rack, err := daemon.Rack(ctx)
	if err != nil {
		return nil, nil, err
	} else if rack == nil || rack.Name == "" {
		return daemon, nil, nil
	}
	return daemon, rack, nil
}

func (e checkup) checkRack() doctor.Check {
	const name = "rack"
	switch {
	case e.rack != nil:
		return doctor.OK.Of(name, "%s, from %s: dhcp: %s, %d machine(s)",
			e.rack.Name, cmp.Or(e.RackFile, "the running daemon"), e.rack.Network.DHCP, len(e.rack.Machines))
	case e.daemon != nil:
		return doctor.Warn.Of(name, "the running daemon has no rack; give --rack")
	case errors.Is(e.daemonErr, fs.ErrNotExist):
		return doctor.Warn.Of(name, "not known, since no daemon has run in %s; give --rack", e.DataDir)
	}
	return doctor.Warn.Of(name, "not known (%v); give --rack", e.daemonErr)
}

// checkDaemon passes on what the running daemon knows to be wrong with its interface.
func (e checkup) checkDaemon() []doctor.Check {
	if e.served == nil {
		return nil
	}
	return collect.Map(e.served.Faults, func(fault string) doctor.Check { return doctor.Fail.Of("daemon", "%s", fault) })
}

// address returns the one that the daemon gives out or would choose, or why it would not start.
func (e checkup) address() (netip.Addr, error) {
	addrs, err := e.interfaceAddresses()
	if err != nil {
		return netip.Addr{}, err
	}
	if e.served != nil && e.served.Interface == e.Interface && !e.Address.IsValid() {
		if !slices.Contains(addrs, e.served.Address) {
			return netip.Addr{}, fmt.Errorf("the running daemon advertises %s; add it back to %s", e.served.Address, e.Interface)
		}
		addrs = withFirst(e.served.Address, addrs)
	}
	rack := cmp.Or(e.rack, new(inventory.Rack))
	if problems := fitsInterface(e.Interface, addrs)(rack); len(problems) > 0 {
		return netip.Addr{}, inventory.Problems(problems)
	}
	return e.chooseAddress(rack, addrs)
}

// checkNetwork leaves out the checks that an earlier failure makes meaningless.
func (e checkup) checkNetwork(ctx context.Context) (checks []doctor.Check, settings map[string]string, err error) {
	if e.Interface == "" {
		return []doctor.Check{doctor.Warn.Of("interface", "not checked, nor are ports and other DHCP servers; give --interface")}, nil, nil
	}
	addr, addrErr := e.address()
	iface, err := net.InterfaceByName(e.Interface)
	if err != nil {
		return []doctor.Check{doctor.Fail.Of("interface", "%v", cmp.Or(addrErr, err))}, nil, nil
	}
	host := doctor.Host{Interface: e.Interface, Database: filepath.Join(e.DataDir, "inventory.db"), DaemonAnswers: e.daemon != nil}
	network := cmp.Or(e.rack, new(inventory.Rack)).Network

	link := doctor.Link(iface)
	if addrErr != nil {
		checks = append(checks, link, doctor.Fail.Of("address", "%s", strings.ReplaceAll(addrErr.Error(), "\n", "; ")))
	} else {
		checks = append(checks, link, doctor.OK.Of("address", "machines reach this host at %s", addr))
		checks = append(checks, collect.Map(portsFor(network, addr), host.Port)...)
	}
	shared := network.DHCP == inventory.DHCPProxy || network.DHCP == inventory.DHCPNone
	if link.Result == doctor.OK {
		others, seen := host.DHCP(ctx, network.DHCP)
		checks, shared = append(checks, others...), shared || seen
	}
	if shared && addrErr == nil && e.rack != nil {
		settings, err = sitedhcp.Settings(netip.AddrPortFrom(addr, httpPort), e.rack)
	}
	return checks, settings, err
}

// checkAssets returns at least one check.
func (e checkup) checkAssets(ctx context.Context) []doctor.Check {
	if e.rack == nil {
		return []doctor.Check{doctor.Warn.Of("assets", "not checked, since they depend on the rack; give --rack")}
	}
	statuses, err := e.assets(ctx)
	if err != nil {
		return []doctor.Check{doctor.Fail.Of("assets", "%v", err)}
	}
	return doctor.Assets(statuses)
}

// assets prefers the daemon's report, which says why a download fails.
func (e checkup) assets(ctx context.Context) ([]inventory.AssetStatus, error) {
	if e.daemon != nil {
		if status, err := e.daemon.Status(ctx); err != nil || status.Name == e.rack.Name {
			return status.Assets, err
		}
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(e.DataDir, "assets")
	return mirror.Inspect(ctx, mirror.Options{Dir: dir, Executable: executable, IPXEDir: e.IPXEDir, Charts: helm.ChartReader()}, e.rack)
}

const surveyTimeout = time.Minute

// sampleRack calls on every default upstream.
const sampleRack = `
apiVersion: pilotlight/v1
kind: Rack
name: sample
network: {subnets: [{cidr: 192.0.2.0/24, pool: 192.0.2.100-192.0.2.199}]}
os: {version: current}
kubernetes: {version: ` + inventory.SuggestedKubernetes + `, endpoint: 192.0.2.10}
machines:
  - {name: amd64, macs: ["02:00:00:00:00:01"], address: 192.0.2.11, roles: [control-plane, load-balancer]}
  - {name: arm64, macs: ["02:00:00:00:00:02"], address: 192.0.2.12, roles: [control-plane, load-balancer], arch: arm64}
`

// DiagnoseUpstreams asks the upstreams for all that a rack needs, and downloads nothing large. Without
// a RackFile it takes the running daemon's rack or, failing that, a sample with every default.
func DiagnoseUpstreams(ctx context.Context, opts Options) (d Diagnosis, err error) {
	e, err := newCheckup(ctx, opts)
	if err != nil {
		return d, err
	}
	if e.rack == nil {
		sample, err := rackfile.Parse([]byte(sampleRack))
		if err != nil {
			return d, err
		}
		e.rack = sample.Rack
	}
	dir, err := os.MkdirTemp("", "pilotlight-doctor-")
	if err != nil {
		return d, err
	}
	defer os.RemoveAll(dir)
	assets, err := openAssets(dir, Options{IPXEDir: opts.IPXEDir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return d, err
	}

	limited, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	for _, status := range assets.Survey(limited, e.rack) {
		if status.Ready {
			d.add(doctor.OK.Of(status.Name, "is published"))
		} else {
			d.add(doctor.Fail.Of(status.Name, "%s", status.Message))
		}
	}
	return d, ctx.Err()
}
