package componentconfig

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Kubelet is one Node's configuration, as far as the user has set it.
type Kubelet struct {
	kubelet.KubeletConfiguration
	// Refusals are the reasons for which the kubelet would exit at its start.
	Refusals []Refusal
}

// Refusal has a fault for each of the fields that conflict. Mending one mends all.
type Refusal []yamldoc.Fault

// MergeKubelet lays each set of fields over the one before, as kubeadm's merge
// patch does. A field of the wrong type is left to [CheckKubelet].
//
// The kubelet's own validation is in k8s.io/kubernetes, which cannot be
// imported. These are those of its rules that depend on no feature gate.
func MergeKubelet(layers ...map[string]any) *Kubelet {
	k := new(Kubelet)
	for _, layer := range layers {
		if decode(layer, &k.KubeletConfiguration) != nil {
			return new(Kubelet)
		}
	}
	k.ranges()
	k.words()
	k.images()
	k.reservations()
	k.evictions()
	k.shutdown()
	return k
}

func (k *Kubelet) refuse(path, format string, args ...any) {
	k.Refusals = append(k.Refusals, Refusal{{Path: path, Message: fmt.Sprintf(format, args...)}})
}

func (k *Kubelet) ranges() {
	const unlimited = math.MaxInt32
	for _, field := range []struct {
		name     string
		value    *int32
		min, max int32
	}{
		{"maxPods", &k.MaxPods, 0, unlimited},
		{"podsPerCore", &k.PodsPerCore, 0, unlimited},
		{"containerLogMaxFiles", k.ContainerLogMaxFiles, 2, unlimited},
		{"containerLogMaxWorkers", k.ContainerLogMaxWorkers, 1, unlimited},
		{"maxParallelImagePulls", k.MaxParallelImagePulls, 1, unlimited},
		{"registryPullQPS", k.RegistryPullQPS, 0, unlimited},
		{"eventRecordQPS", k.EventRecordQPS, 0, unlimited},
		{"kubeAPIQPS", k.KubeAPIQPS, 0, unlimited},
		{"imageGCHighThresholdPercent", k.ImageGCHighThresholdPercent, 0, 100},
		{"imageGCLowThresholdPercent", k.ImageGCLowThresholdPercent, 0, 100},
		{"oomScoreAdj", k.OOMScoreAdj, -1000, 1000},
		{"port", &k.Port, 0, math.MaxUint16},
		{"readOnlyPort", &k.ReadOnlyPort, 0, math.MaxUint16},
		{"healthzPort", k.HealthzPort, 0, math.MaxUint16},
	} {
		switch {
		case field.value == nil:
		case *field.value < field.min:
			k.refuse(field.name, "must be at least %d", field.min)
		case *field.value > field.max:
			k.refuse(field.name, "must be at most %d", field.max)
		}
	}
	if interval := k.ContainerLogMonitorInterval; interval != nil && interval.Duration < 3*time.Second {
		k.refuse("containerLogMonitorInterval", "must be at least 3s")
	}
	if k.ContainerLogMaxSize != "" {
		k.quantity("containerLogMaxSize", k.ContainerLogMaxSize)
	}
}

func (k *Kubelet) words() {
	k.oneOf("cgroupDriver", k.CgroupDriver, "systemd", "cgroupfs")
	k.oneOf("cpuManagerPolicy", k.CPUManagerPolicy, "none", "static")
	k.oneOf("memoryManagerPolicy", k.MemoryManagerPolicy, "None", "Static")
	k.oneOf("topologyManagerPolicy", k.TopologyManagerPolicy, "none", "best-effort", "restricted", "single-numa-node")
	k.oneOf("topologyManagerScope", k.TopologyManagerScope, "container", "pod")
	k.oneOf("hairpinMode", k.HairpinMode, "promiscuous-bridge", "hairpin-veth", "none")
	k.oneOf("memorySwap.swapBehavior", k.MemorySwap.SwapBehavior, "NoSwap", "LimitedSwap")
	k.oneOf("authorization.mode", string(k.Authorization.Mode), "Webhook", "AlwaysAllow")
	k.oneOf("tlsMinVersion", k.TLSMinVersion, "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13")
	k.oneOf("logging.format", k.Logging.Format, "text", "json")
}

func (k *Kubelet) oneOf(path, word string, allowed ...string) {
	if word != "" && !slices.Contains(allowed, word) {
		k.refuse(path, "%q is not supported; use one of %s", word, strings.Join(allowed, ", "))
	}
}

func (k *Kubelet) quantity(path, text string) {
	if quantity, err := resource.ParseQuantity(text); err != nil || quantity.Sign() < 0 {
		k.refuse(path, "%q is not a quantity such as 500m or 512Mi", text)
	}
}

func (k *Kubelet) images() {
	high, low := *cmp.Or(k.ImageGCHighThresholdPercent, new(int32(85))), *cmp.Or(k.ImageGCLowThresholdPercent, new(int32(80)))
	if low >= high {
		k.Refusals = append(k.Refusals, Refusal{
			{Path: "imageGCHighThresholdPercent", Message: fmt.Sprint("must be above imageGCLowThresholdPercent, which is ", low)},
			{Path: "imageGCLowThresholdPercent", Message: fmt.Sprint("must be below imageGCHighThresholdPercent, which is ", high)},
		})
	}
	minAge := cmp.Or(k.ImageMinimumGCAge.Duration, 2*time.Minute)
	if maxAge := k.ImageMaximumGCAge.Duration; maxAge != 0 && maxAge <= minAge {
		k.refuse("imageMaximumGCAge", "must be above imageMinimumGCAge, which is %s", minAge)
	}
	if *cmp.Or(k.SerializeImagePulls, new(false)) && *cmp.Or(k.MaxParallelImagePulls, new(int32(1))) > 1 {
		k.refuse("maxParallelImagePulls", "above 1 needs serializeImagePulls: false")
	}
}

func (k *Kubelet) reservations() {
	reserved := func(field string, amounts map[string]string) {
		for name, amount := range collect.InOrder(amounts) {
			k.oneOf(field+"."+name, name, "cpu", "memory", "ephemeral-storage", "pid")
			k.quantity(field+"."+name, amount)
		}
	}
	reserved("kubeReserved", k.KubeReserved)
	reserved("systemReserved", k.SystemReserved)

	for _, scope := range k.EnforceNodeAllocatable {
		k.oneOf("enforceNodeAllocatable", scope, "none", "pods", "kube-reserved", "system-reserved", "kube-reserved-compressible",
			"system-reserved-compressible")
		if strings.HasPrefix(scope, "kube-reserved") && k.KubeReservedCgroup == "" {
			k.refuse("enforceNodeAllocatable", "%s needs kubeReservedCgroup", scope)
		} else if strings.HasPrefix(scope, "system-reserved") && k.SystemReservedCgroup == "" {
			k.refuse("enforceNodeAllocatable", "%s needs systemReservedCgroup", scope)
		}
	}
	if k.ReservedSystemCPUs != "" && k.KubeReservedCgroup+k.SystemReservedCgroup != "" {
		k.refuse("reservedSystemCPUs", "cannot be used with kubeReservedCgroup or systemReservedCgroup")
	}
	if k.SystemCgroups != "" && k.CgroupRoot == "" {
		k.refuse("systemCgroups", "needs cgroupRoot")
	}
	// With no reservation of the user's, Pilotlight's own has some CPU.
	replacesOurs := k.KubeReserved != nil || k.SystemReserved != nil || k.ReservedMemory != nil
	if k.CPUManagerPolicy == "static" && replacesOurs && k.KubeReserved["cpu"]+k.SystemReserved["cpu"]+k.ReservedSystemCPUs == "" {
		k.refuse("cpuManagerPolicy", "static needs reservedSystemCPUs, or cpu in kubeReserved or systemReserved")
	}
	if k.MemoryManagerPolicy == "Static" && len(k.ReservedMemory) == 0 {
		k.refuse("memoryManagerPolicy", "Static needs reservedMemory")
	}
}

var evictionSignals = []string{
	"memory.available", "allocatableMemory.available", "pid.available", "nodefs.available", "nodefs.inodesFree",
	"imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree",
}

func (k *Kubelet) evictions() {
	thresholds := func(field string, bySignal map[string]string) {
		for signal, threshold := range collect.InOrder(bySignal) {
			k.oneOf(field+"."+signal, signal, evictionSignals...)
			if !isThreshold(threshold) {
				k.refuse(field+"."+signal, "%q is neither a quantity such as 100Mi nor a share such as 10%%; 0%% turns it off", threshold)
			}
		}
	}
	thresholds("evictionHard", k.EvictionHard)
	thresholds("evictionSoft", k.EvictionSoft)
	for signal, threshold := range collect.InOrder(k.EvictionSoft) {
		off := threshold == "0%" || threshold == "100%"
		if _, err := time.ParseDuration(k.EvictionSoftGracePeriod[signal]); err != nil && !off {
			k.refuse("evictionSoft."+signal, "needs a duration such as 90s under evictionSoftGracePeriod")
		}
	}
}

func isThreshold(text string) bool {
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		percent, err := strconv.ParseFloat(number, 32)
		return err == nil && percent >= 0 && percent <= 100
	}
	quantity, err := resource.ParseQuantity(text)
	return err == nil && quantity.Sign() > 0
}

func (k *Kubelet) shutdown() {
	total, critical := k.ShutdownGracePeriod.Duration, k.ShutdownGracePeriodCriticalPods.Duration
	switch {
	case total != 0 && total < time.Second:
		k.refuse("shutdownGracePeriod", "must be 0s, or at least 1s")
	case critical != 0 && critical < time.Second:
		k.refuse("shutdownGracePeriodCriticalPods", "must be 0s, or at least 1s")
	case critical > total:
		k.Refusals = append(k.Refusals, Refusal{
			{Path: "shutdownGracePeriodCriticalPods", Message: fmt.Sprint("must be at most shutdownGracePeriod, which is ", total)},
			{Path: "shutdownGracePeriod", Message: fmt.Sprint("must be at least shutdownGracePeriodCriticalPods, which is ", critical)},
		})
	case total > 0 && len(k.ShutdownGracePeriodByPodPriority) > 0:
		k.refuse("shutdownGracePeriodByPodPriority", "cannot be used with shutdownGracePeriod; set that to 0s")
	}
}
