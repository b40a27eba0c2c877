package inventory

import (
	"cmp"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// OwnRegistry is the registry name under which nodes find the image that the
// appliance builds of itself. No public DNS will ever resolve it.
const OwnRegistry = "pilotlight.internal"

const kubernetesRegistry = "registry.k8s.io"

// CoreDNSTag returns the tag of the CoreDNS that goes with k's version.
func (k *Kubernetes) CoreDNSTag() string { return k.series().coreDNS }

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
func (k *Kubernetes) PauseImage() string { return k.image("pause", k.series().pause) }

// NodeImages lists those that any Node may have to run.
func (k *Kubernetes) NodeImages() []string {
	images := []string{k.image("kube-proxy", "v"+k.Version), k.image("coredns", k.CoreDNSTag()), k.PauseImage()}
	if k.ProxyMode == "none" {
		return images[1:]
	}
	return images
}

// Images lists what kubeadm pulls, apart from etcd, whose version is the cluster's own matter.
func (k *Kubernetes) Images() []string {
	components := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	images := collect.Map(components, func(name string) string { return k.image(name, "v"+k.Version) })
	return append(images, k.NodeImages()...)
}
