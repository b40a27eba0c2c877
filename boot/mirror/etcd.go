package mirror

import (
	"cmp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// EtcdVersion returns the rack's pinned version of etcd or, while only an earlier release's is stored, that one.
func (m *Mirror) EtcdVersion(rack *inventory.Rack) string {
	versions := rack.Kubernetes.EtcdVersions()
	mirrored, _ := collect.Find(versions, func(version string) bool { return m.RequireEtcd(rack, version) == nil })
	return cmp.Or(mirrored, versions[0])
}

// RequireEtcd says why the image of a version of etcd is missing, if it is.
func (m *Mirror) RequireEtcd(rack *inventory.Rack, version string) error {
	return m.require(m.etcdNeeds(rack, version))
}

func (m *Mirror) etcdNeeds(rack *inventory.Rack, version string) []need {
	images := []string{rack.Kubernetes.EtcdImage(version)}
	return collect.Flat(rack.Arches(), func(arch inventory.Arch) []need { return m.imageNeeds(rack, arch, images) })
}

// kubeadmNeeds lists the images that a cluster is built from.
func (m *Mirror) kubeadmNeeds(rack *inventory.Rack, arch inventory.Arch) []need {
	k := rack.Kubernetes
	if k == nil {
		return nil
	}
	return m.imageNeeds(rack, arch, append(k.Images(), k.EtcdImage(m.EtcdVersion(rack))))
}
