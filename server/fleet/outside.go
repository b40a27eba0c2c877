package fleet

import (
	"context"
	"io"
	"net/netip"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// These interfaces are all that the planner and upkeep know of the world outside the store. The daemon
// fills them with platform/kube, boot/mirror and server/push, and the simulation with its models.

// Cluster is the rack's cluster, as the holder of its keys sees it.
type Cluster struct {
	Keys
	Kubernetes
	Etcd EtcdAPI
}

// Keys makes the steps that carry the cluster's keys, or certificates signed by them.
type Keys interface {
	Authorities() []inventory.Certificate
	InitStep(_ *inventory.Rack, m inventory.Machine, addr netip.Addr, etcdVersion string, _ lifecycle.Founding) (protocol.KubeadmStep, error)
	// JoinStep also deletes any Node of m's name.
	JoinStep(ctx context.Context, rack *inventory.Rack, m inventory.Machine, addr netip.Addr) (protocol.KubeadmStep, error)
	EtcdStep(_ *inventory.Rack, m inventory.Machine, version string, members map[string]netip.Addr, founding bool) (protocol.EtcdStep, error)
	RenewalStep(rack *inventory.Rack, m inventory.Machine, state lifecycle.State, stamp string) (protocol.RefreshStep, error)
	SettingsStep(_ context.Context, _ *inventory.Rack, _ inventory.Machine, _ lifecycle.State, keepKubelet bool) (protocol.KubeadmStep, error)
	KubeletCredential(rack *inventory.Rack, node string) ([]byte, error)
}

// Kubernetes is the cluster's API.
type Kubernetes interface {
	Answers(ctx context.Context, at netip.AddrPort) error
	Nodes(ctx context.Context) (map[string]lifecycle.Node, error)
	UnreadyPods(ctx context.Context, node string) ([]lifecycle.UnreadyPod, error)
	Restarted(ctx context.Context, node, stamp string) error
	ForecastDrains(ctx context.Context, nodes []string) (lifecycle.DrainForecast, error)
	Impact(ctx context.Context, node string) (inventory.Impact, error)

	Label(ctx context.Context, rack *inventory.Rack, m inventory.Machine) (changed bool, err error)
	ApproveKubelets(ctx context.Context, addressesOf func(node string) []netip.Addr) (pending map[string]error, err error)
	Align(ctx context.Context, rack *inventory.Rack, running, etcdVersion string, members []netip.Addr) error
	Drain(ctx context.Context, node string, force bool) error
	Cordon(ctx context.Context, node string) error
	Uncordon(ctx context.Context, node string) error
	DeleteNode(ctx context.Context, node string) error
	RestartProxy(ctx context.Context, stamp string) error
	RestartDNS(ctx context.Context, node, stamp string) error
	RewriteSecrets(ctx context.Context, done map[string]bool) error
}

// EtcdAPI is etcd's own API, which is reached through the members at some addresses.
type EtcdAPI interface {
	// Probe returns the member's version, if it answers, and an error unless it votes in a quorum.
	Probe(ctx context.Context, addr netip.Addr) (version string, err error)
	Members(ctx context.Context, through []netip.Addr) ([]lifecycle.EtcdMember, error)
	AddLearner(ctx context.Context, through []netip.Addr, addr netip.Addr) ([]lifecycle.EtcdMember, error)
	Promote(ctx context.Context, through []netip.Addr, id uint64) error
	Remove(ctx context.Context, through []netip.Addr, id uint64) error
	Snapshot(ctx context.Context, addr netip.Addr, out io.Writer) error
}

// Assets are the files and images on the appliance. An error says what is missing.
type Assets interface {
	Agent(arch inventory.Arch) (inventory.Asset, error)
	Image(rack *inventory.Rack, arch inventory.Arch) (inventory.Asset, error)
	Update(rack *inventory.Rack, arch inventory.Arch) (inventory.Asset, error)
	Sysexts(rack *inventory.Rack, m inventory.Machine) ([]inventory.Sysext, error)
	CheckSysexts(rack *inventory.Rack, m inventory.Machine) error
	SysextUpdate(rack *inventory.Rack, arch inventory.Arch, name string) (inventory.Asset, inventory.AssetStatus)
	RequireImages(rack *inventory.Rack, arch inventory.Arch) error
	RequireEtcd(rack *inventory.Rack, version string) error
	EtcdVersion(rack *inventory.Rack) string
	OwnImage() (string, error)
	ChartImages() []string
}

// Platform is the charts that the daemon pushes to the cluster.
type Platform interface {
	Status(rack *inventory.Rack) inventory.PlatformStatus
	// Publishes reports whether the load balancers carry the ingress.
	Publishes(rack *inventory.Rack) bool
	// Forget causes another push, for a cluster that may have lost the last one.
	Forget()

	// Changes, Images and CheckUpgrade describe an upgrade to the daemon's own charts, and CheckApplied its end.
	Changes(rack *inventory.Rack) []string
	Images(rack *inventory.Rack) ([]string, error)
	CheckUpgrade(ctx context.Context, rack *inventory.Rack) error
	CheckApplied(ctx context.Context, rack *inventory.Rack) error
}

// PushFailed begins the platform's status message after a push that has failed.
const PushFailed = "the push failed: "

// PodNetworkProblem says why the pod network is not ready, and whether that is a failure and not just a slow start.
func PodNetworkProblem(status inventory.PlatformStatus) (message string, failing bool) {
	if strings.HasPrefix(status.Message, PushFailed) {
		return status.Message, true
	}
	for _, pkg := range status.Packages {
		if pkg.Name == inventory.NetworkingPackage && !pkg.Ready {
			return pkg.Name + ": " + pkg.Message, pkg.Failing
		}
	}
	return "", false
}
