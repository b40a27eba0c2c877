package scan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// entry is a machine as it is written. One that the rack file lists keeps its MACs and disk, unless a flag chooses those.
type entry struct {
	Name    string                 `json:"name"`
	Roles   []inventory.Role       `json:"roles,omitempty"`
	Address netip.Addr             `json:"address,omitzero"`
	MACs    []inventory.MAC        `json:"macs,omitempty"`
	Serial  string                 `json:"serial,omitempty"`
	Disk    inventory.DiskSelector `json:"disk,omitzero"`
	Groups  []string               `json:"groups,omitempty"`
	BMC     *inventory.BMC         `json:"bmc,omitempty"`

	host *Host
}

type group struct {
	BMC Login `json:"bmc"`
}

type cluster struct {
	Version  string `json:"version,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
}

type partialRack struct {
	Kubernetes cluster          `json:"kubernetes,omitzero"`
	Groups     map[string]group `json:"groups,omitempty"`
	Machines   []*entry         `json:"machines"`
}

// note is said once, of all the machines that it is true of.
type note struct {
	text     string
	machines []string
}

func (s *Scan) note(text string, machines ...string) {
	if i := slices.IndexFunc(s.notes, func(n note) bool { return n.text == text }); i >= 0 {
		s.notes[i].machines = append(s.notes[i].machines, machines...)
	} else if text != "" {
		s.notes = append(s.notes, note{text, machines})
	}
}

// Notes says what [Scan.Entries] has decided or left open. It lists names with list.
func (s *Scan) Notes(list func([]string) string) []string {
	return collect.Map(s.notes, func(n note) string {
		if len(n.machines) == 0 {
			return n.text
		}
		return list(n.machines) + ": " + n.text
	})
}

// Entries returns a part of a rack file, or nothing if no host is left. It fails the hosts that can have no entry.
func (s *Scan) Entries() ([]byte, error) {
	s.dropShared()
	found := partialRack{Kubernetes: cluster{Endpoint: s.Endpoint}}
	free := s.newAddresses()
	for _, h := range s.Live() {
		var e *entry
		if e, h.Err = s.entryOf(h, free); h.Err == nil {
			found.Machines = append(found.Machines, e)
		}
	}
	if len(found.Machines) == 0 {
		return nil, nil
	}
	if !s.hasGroup() && slices.ContainsFunc(found.Machines, func(e *entry) bool { return e.Groups != nil }) {
		found.Groups = map[string]group{s.Group: {s.beside(s.RackPath)}}
	}
	if err := s.formCluster(&found, free); err != nil {
		return nil, err
	}
	return found.yaml()
}

// dropShared fails a second address of one machine. It drops the MACs and serials
// that several machines report, such as an enclosure's, since those identify none.
func (s *Scan) dropShared() {
	byNICs, count := map[string]*Host{}, map[string]int{}
	for _, h := range s.Live() {
		key := fmt.Sprint(h.survey.Serial, macsOf(h.survey.NICs))
		if first := byNICs[key]; first != nil && len(h.survey.NICs) > 0 {
			h.Err = fmt.Errorf("it reports the same machine as %s", first.BMC.Address)
			continue
		}
		byNICs[key] = h
		count[h.survey.Serial]++
		for _, nic := range h.survey.NICs {
			count[nic.MAC.String()]++
		}
	}
	for _, h := range s.Live() {
		h.survey.NICs = collect.Filter(h.survey.NICs, func(nic bmc.NIC) bool { return count[nic.MAC.String()] == 1 })
		if count[h.survey.Serial] > 1 {
			h.survey.Serial = ""
		}
	}
}

func macsOf(nics []bmc.NIC) []inventory.MAC {
	return collect.Map(nics, func(nic bmc.NIC) inventory.MAC { return nic.MAC })
}

// findListed finds the host's machine in the rack file by a MAC or the serial, and refuses to change what that has.
func (s *Scan) findListed(h *Host) error {
	reported := func(mac inventory.MAC) bool { return slices.Contains(macsOf(h.survey.NICs), mac) }
	for i, m := range s.Rack.Machines {
		switch {
		case !slices.ContainsFunc(m.MACs, reported) && (m.Serial == "" || !strings.EqualFold(m.Serial, h.survey.Serial)):
		case h.listed != nil && h.listed.Name != m.Name:
			return fmt.Errorf("it is listed for %s, but reports a MAC or the serial of %s", h.listed.Name, m.Name)
		case m.BMC != nil && m.BMC.Address != h.BMC.Address:
			return fmt.Errorf("it reports a MAC or the serial of %s, whose BMC is listed as %s; if that has moved, correct the file",
				m.Name, m.BMC.Address)
		default:
			h.listed = &s.Rack.Machines[i]
		}
	}
	if m := h.listed; m != nil && len(m.MACs) > 0 && len(h.survey.NICs) > 0 && !slices.ContainsFunc(m.MACs, reported) {
		return fmt.Errorf("it is listed for %s, but reports none of that machine's MACs", m.Name)
	}
	return nil
}

func (s *Scan) entryOf(h *Host, free *addresses) (_ *entry, err error) {
	if err := s.findListed(h); err != nil {
		return nil, err
	}
	has := cmp.Or(h.listed, &inventory.Machine{Name: fill(s.Name, h), Disk: s.inherited.Disk})
	e := &entry{Name: has.Name, Serial: h.survey.Serial, host: h}
	if len(has.MACs) == 0 || s.NICs != "" {
		e.MACs = macsOf(collect.Filter(h.survey.NICs, func(nic bmc.NIC) bool {
			return slices.ContainsFunc(nic.Names, s.nics.MatchString) || s.nics.MatchString(nic.MAC.String())
		}))
		if len(e.MACs) == 0 && len(h.survey.NICs) > 0 {
			names := collect.Map(h.survey.NICs, func(nic bmc.NIC) string { return nic.Names[0] })
			return nil, fmt.Errorf("--nics matches none of its ports: %.300q", strings.Join(names, " "))
		}
	}
	if h.listed == nil {
		if slices.ContainsFunc(s.Rack.Machines, func(m inventory.Machine) bool { return m.Name == e.Name }) {
			return nil, fmt.Errorf("another machine is named %s; give another --name", e.Name)
		}
		if e.Address, err = s.addressOf(h, free); err != nil {
			return nil, err
		}
	}
	e.BMC = &inventory.BMC{Address: h.BMC.Address, Fingerprint: h.BMC.Fingerprint}
	switch {
	case has.BMC == nil || has.BMC.Username == "":
		e.Groups = collect.Unique(append(slices.Clone(has.Groups), s.Group))
	case has.BMC.CA+h.BMC.Fingerprint == "":
		e.BMC.CAFile = s.beside(s.RackPath).CAFile
	}
	if has.Disk == (inventory.DiskSelector{}) || s.Disk != "" {
		var open string
		e.Disk, open = s.disk.choose(h.survey.Disks)
		if none := (inventory.DiskSelector{}); e.Disk == none && cmp.Or(has.Disk, s.inherited.Disk) != none && s.Disk != "" {
			return nil, fmt.Errorf("--disk cannot tell which of its disks is meant, and it would keep the disk that %s gives it; "+
				"give --disk a size", s.RackPath)
		}
		s.note(open, e.Name)
	}

	if len(has.MACs)+len(e.MACs) == 0 {
		s.note("the BMC shows no MACs; set `discovery: true`, apply the file and netboot the machine with `pilotlight power`, "+
			"and `pilotlight discovered --into FILE` completes the entry", e.Name)
	}
	if len(e.MACs) > 2 && s.NICs == "" {
		s.note("macs has every port, so that any may netboot; a bond would take them all, unless you choose with --nics", e.Name)
	}
	if h.survey.SecureBoot {
		s.note("Secure Boot is on, and the firmware will refuse to netboot until you turn it off", e.Name)
	}
	if gaps := h.survey.Gaps; len(gaps) > 0 {
		s.note(fmt.Sprintf("the entry may be incomplete, since %d resource(s) could not be read, such as %s", len(gaps), gaps[0]), e.Name)
	}
	return e, nil
}

func (s *Scan) countRole(role inventory.Role) int {
	return collect.Count(s.Rack.Machines, func(m inventory.Machine) bool { return m.Has(role) })
}

func (s *Scan) controlPlanesToAdd(newMachines int) int {
	switch has := s.countRole(inventory.ControlPlane); {
	case s.ControlPlanes >= 0:
		return max(s.ControlPlanes-has, 0)
	case has > 0:
		return 0
	case newMachines < 3:
		return min(newMachines, 1)
	}
	return 3
}

// formCluster makes control planes of the first new machines, and adds what Kubernetes then needs.
func (s *Scan) formCluster(found *partialRack, free *addresses) error {
	added := collect.Filter(found.Machines, func(e *entry) bool { return e.host.listed == nil })
	count := s.controlPlanesToAdd(len(added))
	if count > len(added) {
		return fmt.Errorf("--control-planes needs %d new machine(s), and %d were found", count, len(added))
	} else if count == 0 {
		return nil
	}
	roles, role := []inventory.Role{inventory.ControlPlane}, "control plane"
	if count == len(added) && s.countRole(inventory.Worker) == 0 {
		roles, role = append(roles, inventory.Worker), "control plane and worker"
	}
	for _, e := range added[:count] {
		e.Roles = roles
		s.note(role, e.Name)
		if e.Serial+e.Disk.Serial == "" && s.Rack.Enrolment != inventory.EnrolTrustNetwork {
			s.note("no serial is pinned, so the cluster's keys wait for `pilotlight approve`", e.Name)
		}
	}
	k := s.Rack.Kubernetes
	if k == nil {
		k, found.Kubernetes.Version = new(inventory.Kubernetes), inventory.SuggestedKubernetes
		s.note("Added a kubernetes section, with version " + inventory.SuggestedKubernetes + ".")
	}
	if k.Endpoint != (inventory.Endpoint{}) || k.Balancer.Address.IsValid() || s.countRole(inventory.LoadBalancer) > 0 {
		return nil
	}
	if s.Endpoint == "" && count+s.countRole(inventory.ControlPlane) > 1 {
		switch addr := free.take(); {
		case addr.IsValid():
			found.Kubernetes.Endpoint = addr.String()
			s.note(fmt.Sprintf("The API's endpoint is %s, which nothing is known to use; --endpoint chooses another.", addr))
		case s.RackPath != "":
			return errors.New("several control planes need a free address for the API; give --endpoint")
		default:
			s.note("Set kubernetes.endpoint to a free address, or give --endpoint.")
		}
	}
	return nil
}

// yaml puts each machine on one line.
func (p partialRack) yaml() ([]byte, error) {
	encoded, err := json.Marshal(p)
	var document yaml.Node
	if err = cmp.Or(err, yaml.Unmarshal(encoded, &document)); err != nil {
		return nil, err
	}
	root := document.Content[0]
	restyle(root, 0)
	for i, line := range root.Content[len(root.Content)-1].Content {
		survey := p.Machines[i].host.survey
		line.LineComment = strings.Join(collect.Without(append([]string{survey.Model}, describeDisks(survey.Disks)...), ""), ", ")
	}
	return yamldoc.Write(root)
}

// restyle drops JSON's quotes wherever every reader of YAML takes the text for text.
func restyle(n *yaml.Node, depth int) {
	if n.Kind == yaml.ScalarNode {
		_ = n.Encode(n.Value)
	} else if depth < 2 {
		n.Style = 0
	}
	for _, child := range n.Content {
		restyle(child, depth+1)
	}
}
