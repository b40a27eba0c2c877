package kube

import (
	"errors"
	"net/netip"
	"path"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/etcd"
)

// Etcd returns a client of the cluster's etcd.
func (c *Cluster) Etcd() etcd.Client { return etcd.Client{TLS: c.etcdSettings} }

// EtcdStep returns the step that starts m as a member of an etcd that is not stacked. members
// includes m, and has either all the founders or the members of the running etcd. The step holds no authority's key.
func (c *Cluster) EtcdStep(
	rack *inventory.Rack, m inventory.Machine, version string, members map[string]netip.Addr, founding bool,
) (protocol.EtcdStep, error) {
	files, issueErr := c.memberFiles(rack, m)
	config, err := etcd.Config(m, members, founding)
	files[path.Base(inventory.EtcdConfigPath)] = config
	return protocol.EtcdStep{Image: rack.Kubernetes.EtcdImage(version), Files: files}, errors.Join(issueErr, err)
}

func (c *Cluster) memberFiles(rack *inventory.Rack, m inventory.Machine) (map[string][]byte, error) {
	credential, err := c.keys.EtcdMember(m.Name, m.Address, rack.Upkeep.Certificates())
	return map[string][]byte{
		protocol.EtcdCAFile: c.keys.EtcdCA(), protocol.EtcdCertFile: credential.Certificate, protocol.EtcdKeyFile: credential.Key,
	}, err
}
