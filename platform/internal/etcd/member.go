// Package etcd starts the members of an etcd that is not stacked, and looks after either kind.
package etcd

import (
	"context"
	"maps"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/host"
)

// The names of a member's files.
const (
	CAFile   = "ca.crt"
	CertFile = "member.crt"
	KeyFile  = "member.key"
)

// programInImage is static, as the image has no C library.
const programInImage = "usr/local/bin/etcd"

func clientURL(addr netip.Addr) string { return "https://" + addr.String() + ":2379" }

// PeerPort is where members call each other.
const PeerPort = 2380

func peerURL(addr netip.Addr) string { return "https://" + netip.AddrPortFrom(addr, PeerPort).String() }

// Servers lists members as an API server's flag does, in an order of their own.
func Servers(addrs []netip.Addr) string {
	var urls []string
	for _, addr := range addrs {
		urls = append(urls, clientURL(addr))
	}
	slices.Sort(urls)
	return strings.Join(urls, ",")
}

func initialCluster(members map[string]netip.Addr) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		pairs = append(pairs, name+"="+peerURL(members[name]))
	}
	return strings.Join(pairs, ",")
}

// Beginning is how a member without data starts, in etcd's own words.
type Beginning string

// The beginnings.
const (
	Founding Beginning = "new"
	Joining  Beginning = "existing"
)

type config struct {
	Name                string    `json:"name"`
	DataDir             string    `json:"data-dir"`
	ListenClientURLs    string    `json:"listen-client-urls"`
	AdvertiseClientURLs string    `json:"advertise-client-urls"`
	ListenPeerURLs      string    `json:"listen-peer-urls"`
	AdvertisePeerURLs   string    `json:"initial-advertise-peer-urls"`
	ListenMetricsURLs   string    `json:"listen-metrics-urls"`
	InitialCluster      string    `json:"initial-cluster"`
	InitialClusterState Beginning `json:"initial-cluster-state"`
	InitialClusterToken string    `json:"initial-cluster-token"`
	Client              security  `json:"client-transport-security"`
	Peer                security  `json:"peer-transport-security"`
}

type security struct {
	CertFile       string `json:"cert-file"`
	KeyFile        string `json:"key-file"`
	TrustedCAFile  string `json:"trusted-ca-file"`
	ClientCertAuth bool   `json:"client-cert-auth"`
}

// Config returns m's configuration. The members and the beginning count only until it has data.
func Config(m inventory.Machine, members map[string]netip.Addr, beginning Beginning) ([]byte, error) {
	tls := security{path.Join(inventory.EtcdDir, CertFile), path.Join(inventory.EtcdDir, KeyFile), path.Join(inventory.EtcdDir, CAFile), true}
	return yaml.Marshal(config{
		Name:                m.Name,
		DataDir:             inventory.EtcdDataDir,
		ListenClientURLs:    "https://127.0.0.1:2379," + clientURL(m.Address),
		AdvertiseClientURLs: clientURL(m.Address),
		ListenPeerURLs:      peerURL(m.Address),
		AdvertisePeerURLs:   peerURL(m.Address),
		ListenMetricsURLs:   "http://127.0.0.1:2381",
		InitialCluster:      initialCluster(members),
		InitialClusterState: beginning,
		InitialClusterToken: "pilotlight",
		Client:              tls,
		Peer:                tls,
	})
}

// IsMember reports whether the machine has been made a member.
func IsMember(h host.Host) bool { return h.Has(inventory.EtcdConfigPath) }

// Start makes the machine a member. It never removes data, so it can be repeated.
func Start(ctx context.Context, h host.Host, step protocol.EtcdStep) error {
	if _, err := h.Run(ctx, "systemctl", "start", "containerd"); err != nil {
		return err
	}
	// In a container of ctr's it would have 1,024 open files, and each API server takes one for each kind of resource.
	if err := h.Extract(ctx, step.Image, programInImage, inventory.EtcdProgram); err != nil {
		return err
	}
	if err := os.MkdirAll(h.Path(inventory.EtcdDataDir), 0o700); err != nil {
		return err
	}
	// The configuration comes last, since the unit takes it to mean that all is there.
	last, first := path.Base(inventory.EtcdConfigPath), maps.Clone(step.Files)
	delete(first, last)
	if err := h.WriteAll(inventory.EtcdDir, first); err != nil {
		return err
	}
	if err := h.Write(inventory.EtcdConfigPath, step.Files[last]); err != nil {
		return err
	}
	_, err := h.Run(ctx, "systemctl", "restart", inventory.EtcdUnit)
	return err
}
