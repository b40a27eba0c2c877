package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Rack is the content of a rack file, with defaults filled in.
type Rack struct {
	APIVersion string      `json:"apiVersion" enum:"pilotlight/v1"`
	Kind       string      `json:"kind" enum:"Rack"`
	Name       string      `json:"name" doc:"The rack's and the cluster's name."`
	Network    Network     `json:"network"`
	OS         OS          `json:"os"`
	Enrolment  Enrolment   `json:"enrolment,omitempty" enum:"verify,trust-network"`
	Discovery  bool        `json:"discovery,omitempty" doc:"Boot unlisted machines read-only, and show their hardware."`
	Deadlines  Deadlines   `json:"deadlines,omitzero"`
	Upkeep     Upkeep      `json:"upkeep,omitzero"`
	Upstreams  Upstreams   `json:"upstreams,omitzero"`
	Images     []string    `json:"images,omitempty"`
	Charts     []Chart     `json:"charts,omitempty" doc:"More charts to mirror, for PackageSources of your own."`
	TrustedCAs []string    `json:"trustedCAs,omitempty" doc:"Certificate authorities for the machines and the mirror to trust: PEM, or paths relative to this file."`
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	Platform   Platform    `json:"platform,omitzero"`
	Settings
	Shared
	Groups   map[string]Group `json:"groups,omitempty"`
	Machines []Machine        `json:"machines,omitempty"`
	// Files holds what the snippets refer to, by paths relative to the rack file.
	Files map[string]File `json:"files,omitempty"`

	// gathering is set while the files that snippets refer to may be read from the disk.
	gathering *fileSet
	settled   *settled
	// digests change when a snippet does, or anything that it includes.
	digests map[Snippet]string
}

// OS names a Flatcar release.
type OS struct {
	Channel string `json:"channel" required:"false" enum:"stable,beta,alpha,lts"`
	Version string `json:"version"`
}

// CurrentVersion stands for a channel's latest release, until that has been looked up.
const CurrentVersion = "current"

// Major returns the first number of the version, which names the release.
func (o OS) Major() int {
	first, _, _ := strings.Cut(o.Version, ".")
	major, _ := strconv.Atoi(first)
	return major
}

// Enrolment says what a control plane must prove before it gets the cluster's keys.
type Enrolment string

const (
	// EnrolVerify asks for a pinned serial or WWN, or the operator's approval.
	EnrolVerify Enrolment = "verify"
	// EnrolTrustNetwork believes whoever presents a listed MAC.
	EnrolTrustNetwork Enrolment = "trust-network"
)

// Upstreams says where assets come from. An empty field means the publisher.
type Upstreams struct {
	Flatcar            string `json:"flatcar,omitempty"`
	FlatcarUpdates     string `json:"flatcarUpdates,omitempty"`
	FlatcarKey         string `json:"flatcarKey,omitempty"`
	FlatcarFingerprint string `json:"flatcarFingerprint,omitempty"`
	Sysexts            string `json:"sysexts,omitempty"`
	IPXE               string `json:"ipxe,omitempty"`
	// Registries maps a registry's name to the URL of a mirror of it.
	Registries  map[string]string `json:"registries,omitempty"`
	PullThrough []string          `json:"pullThrough,omitempty" doc:"Registries, or paths in them, from which nodes may have any image fetched."`
	// Charts maps a chart repository's URL to that of a mirror of it.
	Charts map[string]string `json:"charts,omitempty"`
}

// Platform configures the platform chart.
type Platform struct {
	Chart  *Chart         `json:"chart,omitempty" doc:"Another chart to push, in place of both of ours."`
	Values map[string]any `json:"values,omitempty"`
}

// Machine is one server as the operator describes it.
type Machine struct {
	Name    string       `json:"name"`
	MACs    []MAC        `json:"macs,omitzero" required:"false" doc:"With a bmc or switchPorts, discovery can find them."`
	Roles   []Role       `json:"roles" required:"false" enum:"control-plane,etcd,load-balancer,worker"`
	Address netip.Addr   `json:"address,omitzero"`
	Serial  string       `json:"serial,omitempty" doc:"The chassis serial. Like disk.serial, it proves the machine's identity."`
	Disk    DiskSelector `json:"disk,omitzero"`
	BMC     *BMC         `json:"bmc,omitempty"`
	Groups  []string     `json:"groups,omitempty"`
	// SwitchPorts serve only to match a discovered machine.
	SwitchPorts []SwitchPort `json:"switchPorts,omitempty" doc:"Where it is cabled, such as leaf1 Ethernet12. A discovered machine is matched by them."`
	// Settings are the machine's own, but Arch is filled in from those it inherits, as Disk and BMC are from [Shared].
	Settings
}

// Arch is a processor architecture, spelled as Go and OCI spell it.
type Arch string

// The architectures that Flatcar is built for.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// Role is a job in the cluster.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Etcd         Role = "etcd"
	LoadBalancer Role = "load-balancer"
	Worker       Role = "worker"
)

// Has reports whether the machine holds the role.
func (m Machine) Has(role Role) bool { return slices.Contains(m.Roles, role) }

// SubnetOf returns the subnet that contains addr.
func (r *Rack) SubnetOf(addr netip.Addr) (Subnet, bool) {
	return collect.Find(r.Network.Subnets, func(subnet Subnet) bool { return subnet.CIDR.Contains(addr) })
}

// Arches lists the architectures in use, sorted. Discovery adds the rack's own.
func (r *Rack) Arches() []Arch {
	arches := collect.Map(r.Kinds(), func(m Machine) Arch { return m.Arch })
	if r.Discovery {
		arches = append(arches, cmp.Or(r.Arch, AMD64))
	}
	return collect.Sorted(arches)
}

// MachinesWith returns the rack's machines followed by others, and copies nothing if there are no others.
func (r *Rack) MachinesWith(others []Machine) []Machine {
	return append(slices.Clip(r.Machines), others...)
}
