package rackfile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	apiServerArgs         = "kubernetes.apiServerArgs"
	controllerManagerArgs = "kubernetes.controllerManagerArgs"

	// The controller manager takes either flag for the size of a Node's pod range. kubeadm reads only the second.
	nodeMaskFlag, nodeMaskIPv4Flag = "node-cidr-mask-size", "node-cidr-mask-size-ipv4"
	defaultNodeRangeBits           = 24
)

var (
	flagName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

	// reservedFlags follow from other settings, and the cluster would not come up with them changed.
	reservedFlags = []string{"advertise-address", "secure-port", "etcd-servers", "service-cluster-ip-range", "cluster-cidr", "anonymous-auth"}
)

func (v *validator) componentFlags(k *inventory.Kubernetes) {
	v.flags(apiServerArgs, k.APIServerArgs)
	v.flags(controllerManagerArgs, k.ControllerManagerArgs)
	v.flags("kubernetes.schedulerArgs", k.SchedulerArgs)
	v.apiServerFlags(k)

	for _, name := range []string{nodeMaskFlag, nodeMaskIPv4Flag} {
		if value, set := k.ControllerManagerArgs[name]; set && maskBits(value) == 0 {
			v.Addf(controllerManagerArgs+"."+name, "must be a prefix length between 1 and 30, such as 25")
		}
	}
	v.exclusive(controllerManagerArgs, k.ControllerManagerArgs, nodeMaskFlag, nodeMaskFlag+"-")
}

func (v *validator) flags(path string, flags map[string]string) {
	for name, values := range collect.InOrder(flags) {
		switch {
		case !flagName.MatchString(name):
			v.Addf(path+"."+name, "must be a flag's name without its dashes, such as request-timeout")
		case slices.Contains(reservedFlags, name):
			v.Addf(path+"."+name, "is reserved, since building the cluster depends on it")
		default:
			for value := range strings.SplitSeq(values, "\n") {
				v.oneLine(path+"."+name, value)
			}
		}
	}
}

func (v *validator) apiServerFlags(k *inventory.Kubernetes) {
	flags := k.APIServerArgs
	v.exclusive(apiServerArgs, flags, "authorization-config", "authorization-mode", "authorization-webhook-")
	v.exclusive(apiServerArgs, flags, "authentication-config", "oidc-")
	if flags["authentication-config"] != "" && k.OIDC != nil {
		v.Addf(apiServerArgs+".authentication-config", "cannot be used with kubernetes.oidc; describe the provider in that file")
	}
	if flags["admission-control-config-file"] != "" && len(k.EventRateLimits) > 0 {
		v.Warnf("kubernetes.eventRateLimits", "is ignored, since apiServerArgs has admission-control-config-file; put the limits in that file")
	}
	if flags["audit-policy-file"] != "" && k.Audit != nil && k.Audit.Policy != "" {
		v.Warnf("kubernetes.audit.policy", "is ignored, since apiServerArgs has audit-policy-file")
	}
	issuers := strings.Split(flags["service-account-issuer"], "\n")
	if signer := slices.Min(issuers); signer != issuers[0] && inventory.Older(k.Version, "1.35") {
		v.Warnf(apiServerArgs+".service-account-issuer",
			"kubeadm before 1.35 sorts a flag's values, so new tokens will name %s, and not the first", signer)
	}
}

// exclusive refuses a flag beside any whose name has one of the prefixes.
func (v *validator) exclusive(path string, flags map[string]string, name string, prefixes ...string) {
	for other := range collect.InOrder(flags) {
		if flags[name] != "" && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(other, prefix) }) {
			v.Addf(path+"."+name, "cannot be used with %s; remove one", other)
		}
	}
}

// maskBits returns 0 for what is no usable prefix length.
func maskBits(value string) int {
	if bits, err := strconv.Atoi(value); err == nil && bits >= 1 && bits <= 30 {
		return bits
	}
	return 0
}

// nodeRangeBits returns the size of the pod range that Kubernetes gives each Node, and whether it gives any.
func nodeRangeBits(k *inventory.Kubernetes) (bits int, allocated bool) {
	flags := k.ControllerManagerArgs
	size := cmp.Or(maskBits(flags[nodeMaskIPv4Flag]), maskBits(flags[nodeMaskFlag]), defaultNodeRangeBits)
	return size, flags["allocate-node-cidrs"] != "false"
}

// podRange checks that podCIDR can be shared out among the Nodes.
func (v *validator) podRange(path string, k *inventory.Kubernetes) {
	// maxSplit is the most bits by which kubeadm and the controller manager divide a range.
	const smallest, maxSplit = 28, 16
	bits, allocated := nodeRangeBits(k)
	if !allocated {
		bits = smallest
	}
	if !v.cidr(path, k.PodCIDR, min(bits, smallest)) {
		return
	}
	kubeadmBits := cmp.Or(maskBits(k.ControllerManagerArgs[nodeMaskIPv4Flag]), defaultNodeRangeBits)
	if allocated && !v.notWiderThan(path, k.PodCIDR, max(bits, kubeadmBits)-maxSplit) {
		return
	}
	v.apart(path, k.PodCIDR, v.rack.Network.Subnets)

	nodes := collect.Count(v.rack.Machines, func(m inventory.Machine) bool { return v.rack.KubernetesOf(m) != nil })
	switch room := 1 << (bits - k.PodCIDR.Bits()); {
	case !allocated:
	case k.PodCIDR.Bits() > kubeadmBits:
		v.Addf(path, "kubeadm does not read %s, and would refuse %s; use %s", nodeMaskFlag, k.PodCIDR, nodeMaskIPv4Flag)
	case room < nodes:
		v.Addf(path, "%s has a /%d for %d of the %d machines; use a larger range", k.PodCIDR, bits, room, nodes)
	}
}
