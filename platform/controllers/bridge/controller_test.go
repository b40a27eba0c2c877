package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// testNode is the sandbox as Node "self", running the controller with the
// rights and the environment that the bridge chart gives it.
type testNode struct {
	*testing.T
	Settings
	client   *kubernetes.Clientset
	probeURL string
}

func startNode(t *testing.T) testNode {
	t.Helper()
	api := apitest.Start(t)
	chart, err := charts.FromDir(charts.Builtin, "system/bridge")
	must(t, err)
	values := charts.Cluster{
		Image:     "registry.example/pilotlight:test",
		APIServer: inventory.Endpoint{}.At(netip.MustParseAddr("192.0.2.10")),
		PodCIDR:   netip.MustParsePrefix("10.244.0.0/16"),
	}.Values()
	_, err = release.Apply(t.Context(), api, release.Spec{ID: release.ID{Namespace: "default", Name: "bridge"}, Chart: chart, Values: values})
	must(t, err)

	n := testNode{T: t, client: kubernetes.NewForConfigOrDie(api)}
	daemonSet, err := n.client.AppsV1().DaemonSets("default").Get(t.Context(), "bridge", metav1.GetOptions{})
	must(t, err)
	pod := daemonSet.Spec.Template.Spec
	probe := pod.Containers[0].ReadinessProbe.HTTPGet
	n.probeURL = "http://" + net.JoinHostPort(probe.Host, probe.Port.String()) + probe.Path
	n.Settings, err = SettingsFromEnv(apitest.Getenv(pod, "self"))
	must(t, err)
	n.ConfigDir, n.PluginDir = t.TempDir(), t.TempDir()

	apitest.Background(t, func(ctx context.Context) error {
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		return Run(ctx, apitest.AsServiceAccount(api, "default", pod.ServiceAccountName), n.Settings, log)
	})
	return n
}

// register creates a Node, or gives the one that exists a new address.
func (n testNode) register(name, address, pods string) {
	n.Helper()
	nodes := n.client.CoreV1().Nodes()
	node, err := nodes.Get(n.Context(), name, metav1.GetOptions{})
	if err != nil {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{PodCIDR: pods}}
		node, err = nodes.Create(n.Context(), node, metav1.CreateOptions{})
		must(n.T, err)
	}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeInternalIP, Address: address}}
	_, err = nodes.UpdateStatus(n.Context(), node, metav1.UpdateOptions{})
	must(n.T, err)
}

func (n testNode) unregister(name string) {
	n.Helper()
	must(n.T, n.client.CoreV1().Nodes().Delete(n.Context(), name, metav1.DeleteOptions{}))
}

// awaitProbe waits for the readiness probe to fail with reason, or to pass if that is empty.
func (n testNode) awaitProbe(reason string) {
	n.Helper()
	apitest.Eventually(n, func() error {
		req, err := http.NewRequestWithContext(n.Context(), http.MethodGet, n.probeURL, nil)
		must(n.T, err)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(resp.Body)
		must(n.T, errors.Join(err, resp.Body.Close()))
		if (resp.StatusCode == http.StatusOK) != (reason == "") || !strings.Contains(string(body), reason) {
			return fmt.Errorf("the probe gets %s %q, want %q", resp.Status, body, reason)
		}
		return nil
	})
}

// awaitRoutes waits until these are all the routes that have a gateway.
func (n testNode) awaitRoutes(want ...string) {
	n.Helper()
	apitest.Eventually(n, func() error {
		routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
		var got []string
		for _, r := range routes {
			if r.Gw != nil {
				got = append(got, fmt.Sprintf("%s via %s", r.Dst, r.Gw))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("routes (-want +got):\n%s", diff)
		}
		return err
	})
}

func (n testNode) awaitConfig(want string) {
	n.Helper()
	apitest.Eventually(n, func() error {
		text, err := os.ReadFile(filepath.Join(n.ConfigDir, configName))
		if err != nil {
			return err
		}
		var wanted, got any
		must(n.T, errors.Join(json.Unmarshal([]byte(want), &wanted), json.Unmarshal(text, &got)))
		if diff := cmp.Diff(wanted, got); diff != "" {
			return fmt.Errorf("CNI config (-want +got):\n%s", diff)
		}
		return nil
	})
}

func route(dst, via string, protocol netlink.RouteProtocol) *netlink.Route {
	return &netlink.Route{Dst: ipNet(netip.MustParsePrefix(dst)), Gw: net.ParseIP(via), Protocol: protocol}
}

const wantConfig = `{"cniVersion": "1.0.0", "name": "pilotlight", "plugins": [
	{"type": "bridge", "bridge": "cni0", "mtu": 1400, "isDefaultGateway": true, "forceAddress": true, "hairpinMode": true,
	 "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.1.0/24"}]]}},
	{"type": "portmap", "capabilities": {"portMappings": true}}]}`

func TestNodeNetwork(t *testing.T) {
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		apitest.Program(t, name)
	}
	if !inSandbox(t) {
		return
	}
	pod := connect(t, "cni0", 1500, "10.244.1.1/24", "10.244.1.5/24")
	peer := connect(t, "lan", 1400, "192.0.2.1/24", "192.0.2.2/24", "10.244.2.5/32")
	must(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)) // the bridge plugin's job
	must(t, netlink.RouteAdd(route("10.244.8.0/24", "192.0.2.8", routeProtocol)))
	must(t, netlink.RouteAdd(route("10.244.9.0/24", "192.0.2.9", syscall.RTPROT_STATIC)))
	const toPeer, foreign = "10.244.2.0/24 via 192.0.2.2", "10.244.9.0/24 via 192.0.2.9"
	n := startNode(t)

	t.Log("the node is not ready, and has no config, until pods can work")
	n.awaitProbe("there is no Node named self")
	n.register("self", "192.0.2.1", "10.244.1.0/24")
	n.awaitProbe("lacks the CNI plugin bridge")
	if files, err := os.ReadDir(n.ConfigDir); len(files) != 0 || err != nil {
		t.Errorf("the config directory holds %v, %v", files, err)
	}
	for _, name := range neededPlugins {
		must(t, os.WriteFile(filepath.Join(n.PluginDir, name), nil, 0o600))
	}
	n.register("unassigned", "192.0.2.7", "")
	n.register("peer", "192.0.2.2", "10.244.2.0/24")
	n.awaitProbe("")
	n.awaitConfig(wantConfig)
	n.awaitRoutes(toPeer, foreign)

	t.Log("pods keep their address inside the pod range only")
	checkTraffic := func() {
		t.Helper()
		for to, want := range map[string]string{"10.244.2.5": "10.244.1.5", "192.0.2.2": "192.0.2.1"} {
			if got := sourceSeen(t, pod, peer, to); got != want {
				t.Errorf("%s sees the pod as %s, want %s", to, got, want)
			}
		}
		if got := sourceSeen(t, peer, pod, "10.244.1.5"); got != "192.0.2.2" {
			t.Errorf("the pod sees the peer as %s", got)
		}
	}
	checkTraffic()

	t.Log("what is lost comes back, with no Node changing")
	must(t, netlink.RouteDel(route("10.244.2.0/24", "192.0.2.2", routeProtocol)))
	firewall, err := nftables.New()
	must(t, err)
	firewall.FlushRuleset()
	must(t, firewall.Flush())
	must(t, os.Remove(filepath.Join(n.ConfigDir, configName)))
	n.awaitConfig(wantConfig)
	n.awaitRoutes(toPeer, foreign)
	apitest.Eventually(t, func() error {
		_, err := firewall.ListTableOfFamily("pilotlight-bridge", nftables.TableFamilyIPv4)
		return err
	})
	checkTraffic()

	t.Log("a peer that cannot be routed to is named, and harms no other route")
	for _, bad := range []struct{ address, pods, reason string }{
		{"198.51.100.3", "10.244.3.0/24", "on node bad: 198.51.100.3 is not on one of this node's links"},
		{"192.0.2.3", "10.244.9.0/24", "on node bad: something else has added a route"},
		{"192.0.2.3", "10.0.0.0/8", "outside the cluster's 10.244.0.0/16"},
	} {
		n.register("bad", bad.address, bad.pods)
		n.awaitProbe(bad.reason)
		n.awaitRoutes(toPeer, foreign)
		n.unregister("bad")
		n.awaitProbe("")
	}

	t.Log("routes follow the Nodes")
	n.register("peer", "192.0.2.22", "10.244.2.0/24")
	n.awaitRoutes("10.244.2.0/24 via 192.0.2.22", foreign)
	n.unregister("peer")
	n.awaitRoutes(foreign)
}
