package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// OwnRegistry is the registry name under which nodes find the image that the
// appliance builds of itself. No public DNS will ever resolve it.
const OwnRegistry = "pilotlight.internal"

const kubernetesRegistry = "registry.k8s.io"

// CompanionTags are the tags of the images that go with a Kubernetes release
// but are versioned apart from it.
type CompanionTags struct {
	Etcd, CoreDNS string
	pause         string
}

// companions lists the minor versions that can be installed. kubeadm is told
// the etcd and CoreDNS tags, so a patch release cannot ask for an image that
// the mirror lacks. It has no such setting for pause, which must be its own.
var companions = map[string]CompanionTags{
	"1.32": {Etcd: "3.5.24-0", CoreDNS: "v1.11.3", pause: "3.10"},
	"1.33": {Etcd: "3.5.24-0", CoreDNS: "v1.12.0", pause: "3.10"},
	"1.34": {Etcd: "3.6.5-0", CoreDNS: "v1.12.1", pause: "3.10.1"},
	"1.35": {Etcd: "3.6.6-0", CoreDNS: "v1.13.1", pause: "3.10.1"},
	"1.36": {Etcd: "3.6.8-0", CoreDNS: "v1.14.2", pause: "3.10.2"},
}

func supportedMinors() []string { return slices.Sorted(maps.Keys(companions)) }

// Companions returns the tags for k's version, or none if it is not supported.
func (k *Kubernetes) Companions() CompanionTags {
	return companions[k.Version[:max(strings.LastIndex(k.Version, "."), 0)]]
}

// At returns k as it would be with another version.
func (k *Kubernetes) At(version string) *Kubernetes {
	other := *k
	other.Version = version
	return &other
}

func (k *Kubernetes) image(name, tag string) string {
	if k.ImageRepository == "" && name == "coredns" {
		name = "coredns/coredns" // kubeadm knows that only the publisher has it there.
	}
	return cmp.Or(k.ImageRepository, kubernetesRegistry) + "/" + name + ":" + tag
}

// PauseImage is the image of every pod's sandbox.
func (k *Kubernetes) PauseImage() string { return k.image("pause", k.Companions().pause) }

// EtcdImage is the image of etcd, stacked or not.
func (k *Kubernetes) EtcdImage() string { return k.image("etcd", k.Companions().Etcd) }

// NodeImages lists those that any Node may have to run.
func (k *Kubernetes) NodeImages() []string {
	images := []string{k.image("kube-proxy", "v"+k.Version), k.image("coredns", k.Companions().CoreDNS), k.PauseImage()}
	if k.ProxyMode == "none" {
		return images[1:]
	}
	return images
}

// Images lists what kubeadm pulls. A nil k needs none.
func (k *Kubernetes) Images() []string {
	if k == nil {
		return nil
	}
	var images []string
	for _, component := range []string{"apiserver", "controller-manager", "scheduler"} {
		images = append(images, k.image("kube-"+component, "v"+k.Version))
	}
	return append(append(images, k.NodeImages()...), k.EtcdImage())
}
