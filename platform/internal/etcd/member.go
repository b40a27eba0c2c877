// Package etcd starts the members of an etcd that is not stacked, and looks after either kind.
package etcd

import (
	"net/netip"
	"path"

	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

type config struct {
	Name                string   `json:"name"`
	DataDir             string   `json:"data-dir"`
	ListenClientURLs    string   `json:"listen-client-urls"`
	AdvertiseClientURLs string   `json:"advertise-client-urls"`
	ListenPeerURLs      string   `json:"listen-peer-urls"`
	AdvertisePeerURLs   string   `json:"initial-advertise-peer-urls"`
	ListenMetricsURLs   string   `json:"listen-metrics-urls"`
	InitialCluster      string   `json:"initial-cluster"`
	InitialClusterState string   `json:"initial-cluster-state"`
	InitialClusterToken string   `json:"initial-cluster-token"`
	Client              security `json:"client-transport-security"`
	Peer                security `json:"peer-transport-security"`
}

type security struct {
	CertFile       string `json:"cert-file"`
	KeyFile        string `json:"key-file"`
	TrustedCAFile  string `json:"trusted-ca-file"`
	ClientCertAuth bool   `json:"client-cert-auth"`
}

// Config returns m's configuration. members and founding count only until m has data.
func Config(m inventory.Machine, members map[string]netip.Addr, founding bool) ([]byte, error) {
	state := "existing"
	if founding {
		state = "new"
	}
	tls := security{
		path.Join(inventory.EtcdDir, protocol.EtcdCertFile), path.Join(inventory.EtcdDir, protocol.EtcdKeyFile),
		path.Join(inventory.EtcdDir, protocol.EtcdCAFile), true,
	}
	return yaml.Marshal(config{
		Name:                m.Name,
		DataDir:             inventory.EtcdDataDir,
		ListenClientURLs:    "https://127.0.0.1:2379," + protocol.EtcdClientURL(m.Address),
		AdvertiseClientURLs: protocol.EtcdClientURL(m.Address),
		ListenPeerURLs:      protocol.EtcdPeerURL(m.Address),
		AdvertisePeerURLs:   protocol.EtcdPeerURL(m.Address),
		ListenMetricsURLs:   "http://127.0.0.1:2381",
		InitialCluster:      protocol.EtcdInitialCluster(members),
		InitialClusterState: state,
		InitialClusterToken: "pilotlight",
		Client:              tls,
		Peer:                tls,
	})
}
