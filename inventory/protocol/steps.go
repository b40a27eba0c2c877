package protocol

import (
	"context"
	"net/netip"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// AgentConfig tells an agent where its appliance is. Nothing in it is secret.
type AgentConfig struct {
	Machine string `json:"machine"`
	// Appliance is the address of the machine API and the registry.
	Appliance netip.AddrPort `json:"appliance"`
	// CA is the appliance's certificate authority, in PEM.
	CA string `json:"ca"`
	// StatusPage tells someone at the console where to look.
	StatusPage string `json:"statusPage,omitempty"`
	// SSHKeys are those that Ignition gave to core from the rack file, and not from a snippet.
	SSHKeys []string `json:"sshKeys,omitempty"`
	// Ticket is set on the live system only.
	Ticket string `json:"ticket,omitempty"`
	// Unlisted is set instead, to the NIC that booted, on a machine that is only being discovered.
	Unlisted inventory.MAC `json:"unlisted,omitzero"`
}

// Runner runs a program on a node, with no shell, and returns its standard
// output. Its error holds the end of what the program printed.
type Runner func(ctx context.Context, program string, args ...string) ([]byte, error)

// InstallStep asks an agent to write Flatcar to a disk.
type InstallStep struct {
	Disk inventory.Disk `json:"disk"`
	// Erase allows it although the disk is not blank.
	Erase    bool               `json:"erase"`
	Image    inventory.Asset    `json:"image"`
	Sysexts  []inventory.Sysext `json:"sysexts,omitempty"`
	Ignition []byte             `json:"ignition"`
	Hooks    inventory.Hooks    `json:"hooks,omitzero"`
	// Proxy is for the remote resources that Ignition names, and the agent must embed.
	Proxy inventory.Proxy `json:"proxy,omitzero"`
	// TrustedCAs, in PEM, are for those too.
	TrustedCAs []string `json:"trustedCAs,omitempty"`
	// Reserved lists the paths that those resources must leave alone.
	Reserved []string `json:"reserved,omitempty"`
}

// ConfigureStep asks an agent for what can change on a running machine.
type ConfigureStep struct {
	// SSHKeys take the place of those in the [AgentConfig].
	SSHKeys []string          `json:"sshKeys"`
	Sysctls map[string]string `json:"sysctls"`
	// Hosts is the endpoint's line for /etc/hosts, if it needs one.
	Hosts string `json:"hosts,omitempty"`
	// Images are to be pulled ahead, and kept.
	Images []string `json:"images,omitempty"`
	// EtcdutlImage is set for a member of etcd, which keeps that program ready for a restore.
	EtcdutlImage string `json:"etcdutlImage,omitempty"`
	// HAProxy is the text of its configuration, and HAProxySections the user's addition to that.
	HAProxySections string `json:"haproxySections,omitempty"`
	HAProxy         string `json:"haproxy,omitempty"`
	VRRP            VRRP   `json:"vrrp,omitzero"`
}

// VRRP makes a machine one of the holders of a virtual address.
type VRRP struct {
	Virtual netip.Addr   `json:"virtual"`
	Self    netip.Addr   `json:"self"`
	Peers   []netip.Addr `json:"peers"`
	Secret  string       `json:"secret"`
	// Port is where the machine itself answers for the API.
	Port uint16 `json:"port"`
}

// EtcdStep asks an agent to start a member of etcd.
type EtcdStep struct {
	Image string `json:"image"`
	// Files are for [inventory.EtcdDir], by their names.
	Files map[string][]byte `json:"files"`
}

// KubeadmStep asks an agent to initialise or join the cluster.
type KubeadmStep struct {
	// Config is the text of kubeadm's configuration file.
	Config string `json:"config"`
	// Files are for /etc/kubernetes, by their paths below it.
	Files map[string][]byte `json:"files,omitempty"`
}

// BootMAC returns the NIC that a live system has booted by, which its ticket names.
func (c AgentConfig) BootMAC() inventory.MAC {
	_, text, _ := strings.Cut(c.Ticket, ".")
	mac, _ := inventory.ParseMAC(text)
	return mac
}
