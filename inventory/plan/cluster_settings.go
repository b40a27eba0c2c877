package plan

import (
	"errors"
	"reflect"
	"regexp"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Kinds of the cluster's settings.
var (
	// KubeletSettings are in the kubelets' shared configuration.
	KubeletSettings = regexp.MustCompile(`^kubernetes\.(kubelet\b|tlsCipherSuites|patches\.kubeletconfiguration)`)
	// ProxySettings are kube-proxy's.
	ProxySettings = regexp.MustCompile(`^kubernetes\.(proxyMode|kubeProxy\b|patches\.kubeproxydaemonset)`)

	proxyMode = regexp.MustCompile(`^kubernetes\.(proxyMode|kubeProxy\.mode)$`)
	onNoNode  = regexp.MustCompile(`^kubernetes\.kubeProxy\b`)
	// rangeFlags would change the ranges behind the back of podCIDR and serviceCIDR.
	rangeFlags = regexp.MustCompile(`^kubernetes\.\w+Args\.(service-cluster-ip-range|cluster-cidr|node-cidr-mask-size)`)
)

// ClusterSettings returns a digest of each setting that kubeadm gives the cluster, and an upgrade can change.
func ClusterSettings(r *inventory.Rack) map[string]string {
	if r.Kubernetes == nil {
		return nil
	}
	k, f, digests := *r.Kubernetes, facts{}, map[string]string{}
	k.CertSANs = append([]string{r.Network.APIName()}, k.CertSANs...)
	f.add("kubernetes", reflect.ValueOf(k))
	for field, value := range f {
		if rule, _ := ruleFor(field); rule.ofCluster {
			digests[field] = inventory.DigestOf(value)
		}
	}
	return digests
}

// clusterSetting returns the one of those that a field of the rack file goes into, if any.
func clusterSetting(field string) string {
	if field == "network.domain" {
		return "kubernetes.certSANs"
	} else if rule, _ := ruleFor(field); rule.ofCluster {
		return field
	}
	return ""
}

// outdatedSettings lists those that differ from the rack's. If none are recorded, they are still the rack's.
func outdatedSettings(recorded map[string]string, r *inventory.Rack) []string {
	if recorded == nil || r.Kubernetes == nil {
		return nil
	}
	return differing(recorded, ClusterSettings(r), sameDigest)
}

// ClusterDrift is how kubeadm's and kube-proxy's ConfigMaps differ from the rack file.
func ClusterDrift(r *inventory.Rack, cluster lifecycle.Cluster) Drift {
	if !cluster.Initialised() {
		return nil
	}
	return collect.Map(outdatedSettings(cluster.Settings, r), func(field string) Difference { return Difference{field, costOf(field), true} })
}

// Restored returns the digests for ConfigMaps that may hold any earlier settings, over Secrets that may not be encrypted.
func Restored(settings map[string]string) map[string]string {
	return Unsettled(settings, "kubernetes.kubelet", "kubernetes.kubeProxy", "kubernetes.patches.corednsdeployment", EncryptionField)
}

// concerns reports whether a Node has to be visited for one of the cluster's settings.
func concerns(field string, state lifecycle.State) bool {
	return KubeletSettings.MatchString(field) || proxyMode.MatchString(field) || state.IsControlPlane() && !onNoNode.MatchString(field)
}

// CheckJoin returns an error if a control plane would get its flags from ConfigMaps that are behind its files.
func CheckJoin(r *inventory.Rack, cluster lifecycle.Cluster) error {
	if slices.ContainsFunc(ClusterDrift(r, cluster), func(d Difference) bool { return !ProxySettings.MatchString(d.Field) }) {
		return errors.New("the cluster's settings have changed; run `pilotlight upgrade`, or put them back")
	}
	return nil
}

// Encryption at rest is turned on in two rounds. No API server may write with the key before every other can read with it.
const (
	// EncryptionField is absent from the settings while encryption is on.
	EncryptionField = "kubernetes.encryptAtRest"
	keyReadable     = "readable"
	keyMaybeRead    = unsettled + keyReadable
)

var encryptionOff = inventory.DigestOf([]string{"false"})

// ReadsEncrypted reports whether a control plane is known to read Secrets that are encrypted.
func ReadsEncrypted(state lifecycle.State) bool {
	return slices.Contains([]string{"", keyReadable}, state.ClusterSettings[EncryptionField])
}

// OnlyReadsEncrypted reports whether a control plane is between the two rounds.
func OnlyReadsEncrypted(state lifecycle.State) bool {
	return state.ClusterSettings[EncryptionField] == keyReadable
}

// MayHaveEncrypted reports whether a control plane has ever been told to write with the key.
func MayHaveEncrypted(state lifecycle.State) bool {
	return state.IsControlPlane() && !slices.Contains([]string{encryptionOff, keyReadable, keyMaybeRead}, state.ClusterSettings[EncryptionField])
}

// settingRefusal says why one of a running cluster's settings cannot change in that way, if it cannot.
func (p plan) settingRefusal(c inventory.Change) error {
	switch {
	case rangeFlags.MatchString(c.Field):
		return errors.New(rangeRefusal)
	case c.Field == "kubernetes.proxyMode" && slices.Contains(append(c.Removed, c.Added...), "none"):
		return errors.New("cannot change to or from none, since Services would have no proxy, or two, meanwhile; " +
			"restore it, or build a new cluster")
	case c.Field == EncryptionField && len(c.Added) > 0:
		if name := p.encrypter(); name != "" {
			return errors.New("cannot be turned off, since " + name + " may have encrypted Secrets; leave the field out")
		}
	}
	return p.busyRefusal()
}

// encrypter names a control plane that may have encrypted Secrets, if there is one.
func (p plan) encrypter() string {
	for name, state := range collect.InOrder(p.states) {
		if MayHaveEncrypted(state) {
			return name
		}
	}
	return ""
}

// encryptionRefusal is for a newer Kubernetes. `kubeadm upgrade` takes the API server's flags from ConfigMaps that may lack the key.
func (p plan) encryptionRefusal() error {
	if p.encrypter() == "" || !inventory.Older(p.before.Kubernetes.Version, p.after.Kubernetes.Version) ||
		!slices.Contains(ClusterDrift(p.before.Rack, p.cluster).Fields(), EncryptionField) {
		return nil
	}
	return errors.New("cannot change until the cluster's settings for encryption are rolled out; run `pilotlight upgrade` first")
}

const rangeRefusal = "cannot change, since the Nodes, pods and Services have their addresses from it; " +
	"restore it, or build a new cluster and move the workloads there"

// awaitsRollout reports whether anything in the cluster lacks the new rack's value of a setting.
func (p plan) awaitsRollout(field string) bool {
	want := ClusterSettings(p.after.Rack)[field]
	for _, state := range p.states {
		if state.InCluster && concerns(field, state) && state.ClusterSettings[field] != want {
			return true
		}
	}
	return p.cluster.Settings[field] != want
}
