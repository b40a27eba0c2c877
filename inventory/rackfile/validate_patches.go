package rackfile

import (
	"errors"
	"io"
	"maps"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const kubeletPatchTarget = "kubeletconfiguration"

var patchName = regexp.MustCompile(`^(kube-apiserver|kube-controller-manager|kube-scheduler|etcd|` +
	`kubeletconfiguration|corednsdeployment|kubeproxydaemonset)[A-Za-z0-9_-]*(\+(strategic|merge|json))?\.(yaml|json)$`)

func (v *validator) patches(k *inventory.Kubernetes) {
	for name, text := range collect.InOrder(k.Patches) {
		switch path := "kubernetes.patches." + name; {
		case !patchName.MatchString(name):
			v.Addf(path, "must be named as kubeadm wants, such as kube-apiserver+strategic.yaml")
		case strings.HasPrefix(name, "kubeproxydaemonset") && inventory.Older(k.Version, "1.37"):
			v.Addf(path, "is ignored by kubeadm before 1.37; use kubeProxy")
		default:
			v.patch(path, name, text)
		}
	}
}

// patch checks each of a file's documents, which kubeadm applies in turn.
func (v *validator) patch(path, name, text string) {
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document any
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			v.Addf(path, "%v", err)
			return
		}
		fields, isMap := document.(map[string]any)
		_, isList := document.([]any)
		switch operations := strings.Contains(name, "+json."); {
		case document == nil:
		case operations && !isList:
			v.Addf(path, "must be a list of JSON Patch operations; for fields to merge, leave +json out of the name")
		case !operations && !isMap:
			v.Addf(path, "must be a set of fields to merge; for JSON Patch operations, put +json before the name's extension")
		case strings.HasPrefix(name, kubeletPatchTarget):
			maps.DeleteFunc(fields, func(key string, _ any) bool { return strings.HasPrefix(key, "$") }) // A strategic patch's directives.
			for _, fault := range v.kubeletFaults(fields) {
				v.Addf(path, "%s %s", fault.Path, fault.Message)
			}
		}
	}
}
