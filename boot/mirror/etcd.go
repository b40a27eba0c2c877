package mirror

import "github.com/pilotlight/pilotlight/inventory"

// EtcdVersion returns the rack's pinned version of etcd or, while only an earlier release's is stored, that one.
func (m *Mirror) EtcdVersion(rack *inventory.Rack) string {
	versions := rack.Kubernetes.EtcdVersions()
	for _, version := range versions {
		if m.RequireEtcd(rack, version) == nil {
			return version
		}
	}
	return versions[0]
}

// RequireEtcd says why the image of a version of etcd is missing, if it is.
func (m *Mirror) RequireEtcd(rack *inventory.Rack, version string) error {
	return m.require(m.etcdNeeds(rack, version))
}

func (m *Mirror) etcdNeeds(rack *inventory.Rack, version string) (needs []need) {
	for _, arch := range rack.Arches() {
		needs = append(needs, m.imageNeeds(rack, arch, []string{rack.Kubernetes.EtcdImage(version)})...)
	}
	return needs
}

// kubeadmNeeds lists the images that a cluster is built from.
func (m *Mirror) kubeadmNeeds(rack *inventory.Rack, arch inventory.Arch) []need {
	k := rack.Kubernetes
	if k == nil {
		return nil
	}
	return m.imageNeeds(rack, arch, append(k.Images(), k.EtcdImage(m.EtcdVersion(rack))))
}
