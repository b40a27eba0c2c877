package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// atOnce stays well below the 1,024 neighbours that Linux keeps by default.
const atOnce = 256

// Options are the command's flags.
type Options struct {
	Login
	Timeout                    time.Duration
	Name, Address, Group, Disk string
	NICs, Endpoint             string
	// ControlPlanes is how many the rack should have, or negative for the default.
	ControlPlanes int
	// Rack is the file at RackPath that the entries are for. It is empty if there is none.
	Rack     *inventory.Rack
	RackPath string
	// WithPasswords is Rack as [inventory.RackFile.WithPasswords] returns it.
	WithPasswords *inventory.Rack
	// InUse are addresses that no machine may get, beside those in Rack.
	InUse []netip.Addr
}

// Host is an address, and what has been learnt of it.
type Host struct {
	bmc.Target
	bmc.Certificate
	// Err says why the host gets no entry.
	Err error

	url *url.URL
	// inRange is true of a host that was not named singly, and inNetwork if it came from a CIDR.
	inRange, inNetwork bool
	// listed is the machine in the rack file, if there is one.
	listed *inventory.Machine
	number int
	survey bmc.Survey
}

// Absent reports whether the host is only a gap in a range.
func (h *Host) Absent() bool {
	return h.inRange && h.listed == nil && (errors.Is(h.Err, bmc.ErrSilent) || errors.Is(h.Err, bmc.ErrNotRedfish))
}

func (h *Host) ip() netip.Addr {
	addr, _ := netip.ParseAddr(h.url.Hostname())
	return addr
}

// Scan goes through [Scan.Probe], [Scan.Read] and [Scan.Entries].
type Scan struct {
	Options
	Hosts []*Host

	inherited inventory.Inheritance
	disk      diskChoice
	nics      *regexp.Regexp
	notes     []note
}

// New checks the arguments and the options. It sends nothing.
func New(args []string, options Options) (*Scan, error) {
	s := &Scan{Options: options, inherited: options.Rack.InheritanceOf(inventory.Machine{Groups: []string{options.Group}})}
	for _, arg := range args {
		urls, isRange, err := expand(arg)
		if err != nil {
			return nil, err
		}
		for _, address := range urls {
			if err := s.add(address, &Host{inRange: isRange, inNetwork: isRange && !strings.Contains(arg, "-")}); err != nil {
				return nil, err
			}
		}
	}
	return s, s.checkOptions()
}

func (s *Scan) add(address string, h *Host) error {
	b, password, err := s.at(address)
	switch err := cmp.Or(err, s.checkGroup(b, password)); {
	case err != nil:
		return err
	case slices.ContainsFunc(s.Hosts, func(h *Host) bool { return h.BMC.IPMI() != b.IPMI() && strings.HasSuffix(b.Address, "//"+h.url.Host) }):
		return fmt.Errorf("%s is given for both Redfish and IPMI; keep one", b.Address)
	case slices.ContainsFunc(s.Hosts, func(h *Host) bool { return h.BMC.Address == b.Address }):
		return nil
	case len(s.Hosts) == MaxAddresses:
		return errTooMany
	}
	h.Target = bmc.Target{BMC: b, Password: password}
	h.url, _ = url.Parse(b.Address) // It has been validated.
	h.BMC.CA = cmp.Or(b.CA, s.inherited.CA)
	for i, m := range s.Rack.Machines {
		if m.BMC == nil {
			continue
		} else if m.BMC.Address == b.Address {
			if m.BMC.Username != "" { // It has a login, and so will not join the group.
				h.BMC.CA = b.CA
			}
			h.listed, h.BMC.CA = &s.Rack.Machines[i], cmp.Or(m.BMC.CA, h.BMC.CA)
		}
		// A pin is the host's, whichever System the address names.
		if u, err := url.Parse(m.BMC.Address); err == nil && u.Scheme == h.url.Scheme && u.Host == h.url.Host {
			h.BMC.Fingerprint = cmp.Or(m.BMC.Fingerprint, h.BMC.Fingerprint)
		}
	}
	s.Hosts = append(s.Hosts, h)
	return nil
}

func (s *Scan) checkOptions() (err error) {
	if s.disk, err = parseDiskChoice(s.Disk); err != nil {
		return err
	}
	if s.nics, err = regexp.Compile(s.NICs); err != nil {
		return fmt.Errorf("--nics: %w", err)
	}
	if _, err := inventory.ParseEndpoint(s.Endpoint); s.Endpoint != "" && err != nil {
		return fmt.Errorf("--endpoint: %w", err)
	}
	if err := s.number(); err != nil {
		return err
	}
	first, _ := netip.ParseAddr(fill(s.Address, s.Hosts[0]))
	switch _, inside := s.Rack.SubnetOf(first); {
	case s.Timeout <= 0:
		return errors.New("--timeout must be more than zero")
	case !inventory.IsLabel(s.Group):
		return fmt.Errorf("--group %q may have only lower-case letters, digits and hyphens", s.Group)
	case s.Address != "" && !first.Is4():
		return fmt.Errorf("--address %q is neither an IPv4 address nor a pattern such as 192.0.2.{n+10}", s.Address)
	case s.Address != "" && s.RackPath != "" && !inside:
		return fmt.Errorf("--address %s is in no subnet of %s", first, s.RackPath)
	case s.Endpoint != "" && s.Rack.Kubernetes == nil && s.controlPlanesToAdd(1) == 0:
		return errors.New("--endpoint needs a control plane")
	case s.Address == "" && s.Rack.Network.ForeignDHCP() && s.controlPlanesToAdd(1) > 0:
		return errors.New("control planes need fixed addresses, and only you know which ones the other DHCP server leaves free; " +
			"give the first with --address, or give --control-planes 0")
	}
	return nil
}

func (s *Scan) hasGroup() bool {
	_, has := s.Rack.Groups[s.Group]
	return has
}

// checkGroup refuses a group of the file that would give its machines another login. A login is never
// added to one, since that would change the login of the machines that it has.
func (s *Scan) checkGroup(b inventory.BMC, password string) error {
	if !s.hasGroup() {
		return nil
	}
	var inherited, fault string
	for at, shared := range s.WithPasswords.SharedLevels() {
		if slices.Contains(s.inherited.Logins, at) {
			inherited = cmp.Or(shared.BMC.Password, inherited)
		}
	}
	switch {
	case s.inherited.Username == "":
		fault = "no login"
	case b.Username != s.inherited.Username || b.CA != "" && b.CA != s.inherited.CA:
		fault = "another user name or CA"
	case password != inherited:
		fault = "another password, or none that can be read"
	default:
		return nil
	}
	return fmt.Errorf("the group %s in %s has %s; put this login in its bmc, or name a new group with --group", s.Group, s.RackPath, fault)
}

// Live returns the hosts that have not failed.
func (s *Scan) Live() []*Host {
	return collect.Filter(s.Hosts, func(h *Host) bool { return h.Err == nil })
}

func (s *Scan) each(ask func(*Host) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, h := range s.Live() {
		group.Go(func() error {
			h.Err = ask(h)
			return nil
		})
	}
	_ = group.Wait()
}

// Probe collects the certificates, and sends no login.
func (s *Scan) Probe(ctx context.Context) {
	s.each(func(h *Host) (err error) {
		ctx, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		h.Certificate, err = bmc.Probe(ctx, h.BMC)
		if err == nil && !h.Verified && h.BMC.CA != "" && !h.BMC.IPMI() {
			return errors.New("the CA that --ca-file or the rack file names does not verify its certificate")
		}
		return err
	})
}

// Read logs in at each live host, verified or not, if that still has the certificate that it showed.
func (s *Scan) Read(ctx context.Context) {
	// Several Systems may share a BMC, and so its count of failed logins.
	type account struct {
		sync.Mutex
		refused error
	}
	accounts := map[string]*account{}
	for _, h := range s.Hosts {
		accounts[h.url.Host] = new(account)
	}
	s.each(func(h *Host) (err error) {
		login := accounts[h.url.Host]
		login.Lock()
		defer login.Unlock()
		if login.refused != nil {
			return login.refused
		}
		if !h.Verified {
			h.BMC.Fingerprint = h.Fingerprint
		}
		if h.survey, err = h.Survey(ctx, s.Timeout); bmc.IsLoginRefused(err) {
			login.refused = err
		}
		return err
	})
}
