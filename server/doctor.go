package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/client"
	"github.com/pilotlight/pilotlight/server/doctor"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Diagnosis says whether this host can serve a rack.
type Diagnosis struct {
	// Failures counts the checks whose result is "fail".
	Failures int       `json:"failures"`
	Checks   []Finding `json:"checks"`
	// Settings holds [DHCPSettings] for each program, if another server has a part to play.
	Settings map[string]string `json:"settings,omitempty"`
}

// Finding is how one check came out.
type Finding struct {
	Name string `json:"name"`
	// Result is "ok", "warn" or "fail". Unless it is the first, Message ends with the fix.
	Result  string `json:"result"`
	Message string `json:"message"`
}

func (d *Diagnosis) add(checks ...doctor.Check) {
	for _, check := range checks {
		d.Checks = append(d.Checks, Finding{check.Name, string(check.Result), check.Message})
		if check.Result == doctor.Fail {
			d.Failures++
		}
	}
}

// Diagnose checks this host for a daemon with these options, whether or not one
// runs, and changes nothing. Without a RackFile it takes the running daemon's rack.
func Diagnose(ctx context.Context, opts Options) (Diagnosis, error) {
	e, err := newExam(ctx, opts)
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
	e, err := newExam(ctx, opts)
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

// exam is what the checks share.
type exam struct {
	Options
	// daemon is nil if none answers, and silence then says why.
	daemon  *client.Client
	silence error
	// rack is nil if none is known.
	rack *inventory.Rack
	// served is nil unless a daemon answers machines.
	served *inventory.NetworkStatus
}

func newExam(ctx context.Context, opts Options) (e exam, err error) {
	e.Options = opts
	e.daemon, e.rack, e.silence = findDaemon(ctx, opts.DataDir)
	if e.daemon != nil {
		status, _ := e.daemon.Status(ctx) // The check of the assets reports a failure.
		e.served = status.Network
	}
	if opts.RackFile == "" {
		return e, nil
	}
	file, err := ReadRackEdit(cmp.Or(e.rack, new(inventory.Rack)), opts.RackFile)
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
	switch {
	case err != nil:
		return nil, nil, err
	case rack == nil || rack.Name == "":
		return daemon, nil, nil
	}
	return daemon, rack, nil
}

func (e exam) checkRack() doctor.Check {
	const name = "rack"
	switch {
	case e.rack != nil:
		return doctor.OK.Of(name, "%s, from %s: dhcp: %s, %d machine(s)",
			e.rack.Name, cmp.Or(e.RackFile, "the running daemon"), e.rack.Network.DHCP, len(e.rack.Machines))
	case e.daemon != nil:
		return doctor.Warn.Of(name, "the running daemon has none; give --rack")
	case errors.Is(e.silence, fs.ErrNotExist):
		return doctor.Warn.Of(name, "not known, since no daemon has run in %s; give --rack", e.DataDir)
	}
	return doctor.Warn.Of(name, "not known (%v); give --rack", e.silence)
}

// checkDaemon passes on what the running daemon knows to be wrong with its interface.
func (e exam) checkDaemon() (checks []doctor.Check) {
	if e.served != nil {
		for _, fault := range e.served.Faults {
			checks = append(checks, doctor.Fail.Of("daemon", "%s", fault))
		}
	}
	return checks
}

// address returns the one that the daemon gives out or would choose, or why it would not start.
func (e exam) address() (netip.Addr, error) {
	addrs, err := e.interfaceAddresses()
	if err != nil {
		return netip.Addr{}, err
	}
	if e.served != nil && e.served.Interface == e.Interface && !e.Address.IsValid() {
		if !slices.Contains(addrs, e.served.Address) {
			return netip.Addr{}, fmt.Errorf("the running daemon gives out %s; add it back to %s", e.served.Address, e.Interface)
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
func (e exam) checkNetwork(ctx context.Context) (checks []doctor.Check, settings map[string]string, err error) {
	if e.Interface == "" {
		return []doctor.Check{doctor.Warn.Of("interface", "not checked, nor are the ports and other DHCP servers; give --interface")}, nil, nil
	}
	addr, unfit := e.address()
	iface, err := net.InterfaceByName(e.Interface)
	if err != nil {
		return []doctor.Check{doctor.Fail.Of("interface", "%v", cmp.Or(unfit, err))}, nil, nil
	}
	host := doctor.Host{Interface: e.Interface, Database: filepath.Join(e.DataDir, "inventory.db"), DaemonAnswers: e.daemon != nil}
	network := cmp.Or(e.rack, new(inventory.Rack)).Network

	link := doctor.Link(iface)
	if unfit != nil {
		checks = append(checks, link, doctor.Fail.Of("address", "%s", strings.ReplaceAll(unfit.Error(), "\n", "; ")))
	} else {
		checks = append(checks, link, doctor.OK.Of("address", "machines reach this host at %s", addr))
		for _, port := range portsFor(network, addr) {
			checks = append(checks, host.Port(port))
		}
	}
	shared := network.DHCP == inventory.DHCPProxy || network.DHCP == inventory.DHCPNone
	if link.Result == doctor.OK {
		others, seen := host.DHCP(ctx, network.DHCP)
		checks, shared = append(checks, others...), shared || seen
	}
	if shared && unfit == nil && e.rack != nil {
		settings, err = sitedhcp.Settings(netip.AddrPortFrom(addr, httpPort), e.rack)
	}
	return checks, settings, err
}

// checkAssets returns at least one check.
func (e exam) checkAssets(ctx context.Context) []doctor.Check {
	if e.rack == nil {
		return []doctor.Check{doctor.Warn.Of("assets", "not checked, since they depend on the rack; give --rack")}
	}
	statuses, err := e.assets(ctx)
	if err != nil {
		return []doctor.Check{doctor.Fail.Of("assets", "%v", err)}
	}
	return doctor.Assets(statuses)
}

// assets prefers the daemon's word, which includes why a download fails.
func (e exam) assets(ctx context.Context) ([]inventory.AssetStatus, error) {
	if e.daemon != nil {
		if status, err := e.daemon.Status(ctx); err != nil || status.Name == e.rack.Name {
			return status.Assets, err
		}
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	options := mirror.Options{Dir: filepath.Join(e.DataDir, "assets"), Executable: executable, IPXEDir: e.IPXEDir, Charts: helm.ChartReader()}
	return mirror.Inspect(ctx, options, e.rack)
}
