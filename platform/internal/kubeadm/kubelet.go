package kubeadm

import (
	"maps"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// kubeletDefault is fields that stand or fall together. The kubelet refuses many
// mixtures of ours and the user's, such as two kinds of grace period.
type kubeletDefault struct {
	fields map[string]any
	// related fields replace the default too.
	related []string
	// gate is the feature gate that the fields need, if any.
	gate string
}

// kubeletDefaults are no part of the stored rack, so a change to them drifts no machine.
var kubeletDefaults = []kubeletDefault{{
	// The kubelet raises logind's InhibitDelayMaxSec to this by itself, with a drop-in in /etc.
	fields:  map[string]any{"shutdownGracePeriod": "30s", "shutdownGracePeriodCriticalPods": "10s"},
	related: []string{"shutdownGracePeriodByPodPriority"},
	gate:    "GracefulNodeShutdown",
}, {
	// Two cores and 4 GiB still hold a control plane, which asks for 850m, and the platform.
	fields: map[string]any{
		"kubeReserved":   map[string]any{"cpu": "50m", "memory": "256Mi"},
		"systemReserved": map[string]any{"cpu": "50m", "memory": "256Mi"},
	},
	related: []string{"reservedMemory"},
}}

func (d kubeletDefault) names() []string {
	return slices.AppendSeq(slices.Clone(d.related), maps.Keys(d.fields))
}

func (d kubeletDefault) replacedBy(settings map[string]any) bool {
	gates, _ := settings["featureGates"].(map[string]any)
	return gates[d.gate] == false || slices.ContainsFunc(d.names(), func(name string) bool { _, set := settings[name]; return set })
}

func (d kubeletDefault) appliesTo(k *inventory.Kubernetes) bool {
	return !d.replacedBy(k.Kubelet) && !slices.ContainsFunc(d.names(), k.PatchesKubelet) && (d.gate == "" || !k.PatchesKubelet(d.gate))
}

// clusterKubelet returns our own fields of the configuration that all Nodes share.
func clusterKubelet(k *inventory.Kubernetes) map[string]any {
	fields := map[string]any{"cgroupDriver": "systemd", "volumePluginDir": protocol.VolumePluginDir, "serverTLSBootstrap": true}
	if len(k.TLSCipherSuites) > 0 {
		fields["tlsCipherSuites"] = k.TLSCipherSuites
	}
	for _, d := range kubeletDefaults {
		if d.appliesTo(k) {
			maps.Copy(fields, d.fields)
		}
	}
	return fields
}

// kubeletPatch returns the merge patch that gives a Node its own settings, and removes the defaults that they replace.
func kubeletPatch(k *inventory.Kubernetes, own map[string]any) map[string]any {
	patch := maps.Clone(own)
	delete(patch, "apiVersion")
	delete(patch, "kind")
	for _, d := range kubeletDefaults {
		if d.appliesTo(k) && d.replacedBy(own) {
			unset(patch, d.fields)
		}
	}
	return patch
}

// unset makes a merge patch remove whichever of the fields it does not set.
func unset(patch, fields map[string]any) {
	for name, value := range fields {
		given, set := patch[name]
		ours, _ := value.(map[string]any)
		if theirs, isMap := given.(map[string]any); isMap {
			theirs = maps.Clone(theirs) // The rack's is shared.
			unset(theirs, ours)
			patch[name] = theirs
		} else if !set {
			patch[name] = nil
		}
	}
}
