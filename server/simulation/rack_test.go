package simulation

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// rackFile is the operator's copy of the rack.
type rackFile struct {
	entries        []entry
	endpoint       string
	enrolment      inventory.Enrolment
	kubernetes, os string
	lifetime       string
	system         systemSettings
	kubeadm        kubeadmSettings
}

type entry struct {
	name, roles string
	address     netip.Addr
	mac         inventory.MAC
	// serial is empty unless the disk is pinned.
	serial string
	bmc    bool
}

var nextKubernetes = map[string]string{"1.33.4": "1.34.3", "1.34.3": "1.35.12", "1.36.3": "1.37.2"}

const virtualAddress = "192.0.2.5"

func (w *world) chooseRack() {
	w.rack = rackFile{
		endpoint: virtualAddress, enrolment: pick(w, inventory.EnrolVerify, inventory.EnrolVerify, inventory.EnrolTrustNetwork),
		kubernetes: pick(w, "1.33.4", "1.34.3", "1.36.3"), os: "4593.2.5", lifetime: pick(w, "8760h", "8760h", "8760h", "45m"),
		system: systemSettings{"1", "253", "1500"}, kubeadm: kubeadmSettings{"1", "50", "1", pick(w, keyUnused, keyWrites)},
	}
	add := func(count int, prefix, roles string) {
		for range count {
			w.rack.entries = append(w.rack.entries, w.newEntry(prefix, roles))
		}
	}
	switch w.rng.IntN(10) {
	case 0:
		add(pick(w, 1, 2), "cp", "control-plane, worker")
	case 1:
		add(3, "cp", "control-plane, load-balancer")
	case 2:
		add(pick(w, 1, 2), "lb", "load-balancer")
		add(pick(w, 1, 3), "cp", "control-plane")
	case 3, 4:
		add(pick(w, 1, 3, 3, 3), "etcd", "etcd")
		add(pick(w, 1, 2), "cp", "control-plane")
	default:
		add(pick(w, 3, 3, 3, 3, 3, 3, 3, 5), "cp", "control-plane")
	}
	// A virtual address needs two holders.
	front := slices.DeleteFunc(slices.Clone(w.rack.entries), func(e entry) bool { return e.roles == "etcd" })
	if len(front) == 1 || front[0].roles != front[1].roles {
		w.rack.endpoint = front[0].address.String()
	}
	add(pick(w, 0, 0, 1, 1, 2), "w", "worker")
}

// newEntry also racks the machine's hardware, which is off.
func (w *world) newEntry(prefix, roles string) entry {
	n := byte(len(w.machines) + 1)
	e := entry{
		name: fmt.Sprint(prefix, n), roles: roles, address: netip.AddrFrom4([4]byte{192, 0, 2, 10 + n}), bmc: w.chance(0.5),
	}
	m := w.newHardware(e)
	if e.mac = m.mac; w.chance(0.6) {
		e.serial = m.serial
	}
	return e
}

func (w *world) newHardware(e entry) *machine {
	n := byte(len(w.machines) + 1)
	m := &machine{w: w, name: e.name, address: e.address, mac: inventory.MAC{2, 0, 0, 0, 0, n}, serial: fmt.Sprint("DISK", n)}
	m.foreignData = w.chance(0.1)
	w.machines = append(w.machines, m)
	return m
}

func (r rackFile) entry(name string) *entry {
	if i := slices.IndexFunc(r.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return &r.entries[i]
	}
	return nil
}

// edit returns a copy that can be changed.
func (r rackFile) edit() rackFile {
	r.entries = slices.Clone(r.entries)
	return r
}

func (r rackFile) text() []byte {
	text := fmt.Appendf(nil, `apiVersion: pilotlight/v1
kind: Rack
name: simulated
enrolment: %s
network: {dhcp: server, subnets: [{cidr: 192.0.2.0/24, gateway: 192.0.2.254, dns: [192.0.2.%s], mtu: %s}]}
containerd: {registries: {docker.io: {mirrors: ['https://mirror-%s.example.com']}}}
os: {version: %s}
kubernetes:
  {version: %s, endpoint: %s, apiServerArgs: {v: %s}, kubelet: {maxPods: %s}, kubeProxy: {oomScoreAdj: %s}, encryptAtRest: %t}
upkeep: {drainTimeout: 2m, healthTimeout: 3m, certificateLifetime: %s}
machines:
`, r.enrolment, r.system.dns, r.system.mtu, r.system.mirror, r.os, r.kubernetes, r.endpoint,
		r.kubeadm.flag, r.kubeadm.maxPods, r.kubeadm.proxy, r.kubeadm.key == keyWrites, r.lifetime)
	for _, e := range r.entries {
		text = fmt.Appendf(text, "  - {name: %s, roles: [%s], address: %s, macs: ['%s']", e.name, e.roles, e.address, e.mac)
		if e.serial != "" {
			text = fmt.Appendf(text, ", disk: {serial: %s}", e.serial)
		}
		if e.bmc {
			text = fmt.Appendf(text, ", bmc: {address: 'ipmi://198.51.100.%d', username: admin, password: secret}", e.mac[5])
		}
		text = append(text, "}\n"...)
	}
	return text
}

// apply keeps the operator's copy as it was if the daemon refuses the new one.
func (w *world) apply(r rackFile) error {
	d := w.daemon
	file, err := rackfile.Parse(r.text())
	if err == nil {
		_, err = d.Store.Apply(file)
	}
	if err == nil && !d.crashed() {
		w.rack = r
	}
	w.logf("operator: apply, %v\n%s", err, r.text())
	return err
}
