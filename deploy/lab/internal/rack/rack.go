// Package rack is what a scenario holds in its hands: the machines, and the
// daemon, which it drives only as a user could.
package rack

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/supplies"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

// A Plan describes a rack. It runs Kubernetes if any machine has a role.
type Plan []Slot

// A Slot describes one machine. Its MAC and address follow from its position.
type Slot struct {
	Name  string
	Kind  machine.Kind
	Roles []string

	Address   netip.Addr // in place of the one that follows from its position
	Unlisted  bool       // the rack file has no entry for it, until Rack.List
	NoAddress bool       // the rack file gives it none
	SecondNIC bool       // the rack file lists another MAC before the one that is plugged in
	TwoCables bool       // with SecondNIC: a VM has that NIC too, on the LAN but not in its boot order
	Favoured  bool       // as in machine.Hardware
	FullSize  bool       // the same
	KVM       bool       // the same
	Settings  []string   // more lines for its entry in the rack file
}

// Needs returns the supplies that the plan calls for.
func (p Plan) Needs() supplies.Needs {
	var needs supplies.Needs
	for _, slot := range p {
		needs.VMs = needs.VMs || slot.Kind != machine.Namespace
		needs.ARM64 = needs.ARM64 || slot.Kind.IsARM64()
		needs.Kubernetes = needs.Kubernetes || len(slot.Roles) > 0
	}
	return needs
}

// A Machine is a machine and its entry in the rack file.
type Machine struct {
	*machine.Machine
	Address  netip.Addr
	Roles    []string
	MACs     []net.HardwareAddr
	Settings []string
	Unlisted bool // at the start
}

// Has reports whether the rack file gives m the role.
func (m Machine) Has(role string) bool { return slices.Contains(m.Roles, role) }

// A Rack is an upstream, an appliance and machines, on one LAN.
type Rack struct {
	Machines  []Machine
	Key       Key // the one that logs in as core
	Upstreams upstream.Addresses
	// ServeFlags are added to those of the next `pilotlight serve`.
	ServeFlags []string
	// Checkout is the project's root, and Seed is for whatever a scenario leaves to chance.
	Checkout string
	Seed     uint64
	// Farewell is printed last, if the rack is held for the user.
	Farewell string

	sandbox    *sandbox.Sandbox
	supplies   supplies.Supplies
	pilotlight string
	fault      func(error)
	daemonPID  int
	stopDaemon func() error
	killDaemon func() error
	// stopUpstream returns before the listeners have closed.
	stopUpstream func()
	// printedVersions is the last line of [Rack.PrintVersions].
	printedVersions string
}

// Endpoint is the address of the Kubernetes API.
var Endpoint = netip.MustParseAddrPort("192.0.2.10:6443")

// EndpointName is a name that a rack file may give to the Endpoint's address.
const EndpointName = "api.lab.example"

// New builds a rack with its machines off and its daemon not yet started.
// Settings, if there are any, take the place of the rack file's network section.
// Should a machine or the daemon ever stop by itself, fault learns why.
func New(ctx context.Context, s *sandbox.Sandbox, plan Plan, settings, pilotlight string, from supplies.Supplies, fault func(error)) (*Rack, error) {
	r, err := Assemble(s, plan, pilotlight, from, fault)
	if err != nil {
		return nil, err
	}
	ctx, r.stopUpstream = context.WithCancel(ctx)
	if r.Upstreams, err = upstream.Serve(ctx, sandbox.Appliance.Addr(), from.Upstream); err != nil {
		return nil, fmt.Errorf("upstream: %w", err)
	}
	return r, r.writeRackFile(settings, plan.Needs().Kubernetes)
}

// Assemble is New with no upstream, and leaves the rack file to the caller.
func Assemble(s *sandbox.Sandbox, plan Plan, pilotlight string, from supplies.Supplies, fault func(error)) (*Rack, error) {
	r := &Rack{sandbox: s, supplies: from, pilotlight: pilotlight, fault: fault, stopDaemon: func() error { return nil }}
	address := Endpoint.Addr()
	for i, slot := range plan {
		m, err := machine.New(s, machine.Hardware{
			Name:       slot.Name,
			Kind:       slot.Kind,
			MAC:        net.HardwareAddr{0x52, 0x54, 0, 0, 0, byte(i + 1)},
			DiskSerial: fmt.Sprintf("LAB-DISK-%03d", i+1),
			IPXEKernel: from.IPXEKernel,
			Favoured:   slot.Favoured,
			FullSize:   slot.FullSize,
			KVM:        slot.KVM,
		})
		if err != nil {
			return nil, err
		}
		address = address.Next()
		entry := Machine{Machine: m, Roles: slot.Roles, MACs: []net.HardwareAddr{m.MAC}, Settings: slot.Settings, Unlisted: slot.Unlisted}
		if !slot.NoAddress {
			entry.Address = cmp.Or(slot.Address, address)
		}
		if slot.SecondNIC {
			entry.MACs = []net.HardwareAddr{{0x52, 0x54, 0, 0, 1, byte(i + 1)}, m.MAC}
		}
		if slot.TwoCables {
			m.SecondMAC = entry.MACs[0]
		}
		r.Machines = append(r.Machines, entry)
	}

	var err error
	r.Key, err = NewKey()
	return r, err
}

// PowerOn starts machines.
func (r *Rack) PowerOn(ctx context.Context, machines ...Machine) {
	for _, m := range machines {
		m.PowerOn(ctx, r.fault)
	}
}

// InstallDebian makes m, which is off, a Debian host with its address and the rack's key.
func (r *Rack) InstallDebian(ctx context.Context, m Machine) error {
	return m.InstallDebian(ctx, r.supplies.Debian, netip.PrefixFrom(m.Address, sandbox.Appliance.Bits()), r.Key.Public())
}

// Publish returns an address on the host's loopback that leads to target on the LAN.
func (r *Rack) Publish(target string) (string, error) { return r.sandbox.Publish(target) }

// Close powers everything off.
func (r *Rack) Close() error {
	err := r.StopDaemon()
	for _, m := range r.Machines {
		m.PowerOff()
	}
	return err
}

func (r *Rack) path(name string) string { return filepath.Join(r.sandbox.Dir, name) }
