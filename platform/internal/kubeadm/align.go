package kubeadm

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
)

// Aligned returns a ClusterConfiguration with the fields that can change set as
// the rack has them. The rest, which a later kubeadm may add to, is kept.
func Aligned(text string, rack *inventory.Rack, version, etcdVersion, etcdServers string) (string, error) {
	var config map[string]any
	if yaml.Unmarshal([]byte(text), &config) != nil || config == nil {
		return "", errors.New("kube-system/kubeadm-config holds no ClusterConfiguration")
	}
	errs := []error{
		unstructured.SetNestedField(config, "v"+version, "kubernetesVersion"),
		unstructured.SetNestedField(config, rack.Upkeep.Certificates().String(), "certificateValidityPeriod"),
		unstructured.SetNestedField(config, rack.Kubernetes.CoreDNSTag(), "dns", "imageTag"),
	}
	if etcdServers == "" {
		errs = append(errs, unstructured.SetNestedField(config, inventory.EtcdTag(etcdVersion), "etcd", "local", "imageTag"))
	} else {
		errs = append(errs, unstructured.SetNestedStringSlice(config, strings.Split(etcdServers, ","), "etcd", "external", "endpoints"))
	}
	aligned, err := yaml.Marshal(config)
	return string(aligned), errors.Join(append(errs, err)...)
}
