// Package kubeadm writes kubeadm's configuration.
package kubeadm

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Member is a machine that is to run kubeadm.
type Member struct {
	Rack    *inventory.Rack
	Machine inventory.Machine
	// Address is zero if it is another DHCP server's to change.
	Address netip.Addr
	// Endpoint and EndpointAddress are the cluster's.
	Endpoint        inventory.Endpoint
	EndpointAddress netip.Addr
	// Etcd is the version that a stacked etcd starts with.
	Etcd string
}

// Init returns the step with which the member starts the cluster, less the keys.
func (m Member) Init(founding lifecycle.Founding) (protocol.KubeadmStep, error) {
	start := initConfiguration{
		typeMeta: typeMeta{apiVersion, "InitConfiguration"},
		// kubeadm insists on making a token. Nobody will use it.
		BootstrapTokens:  []bootstrapToken{{TTL: "1m"}},
		LocalAPIEndpoint: m.localEndpoint(),
		common:           m.common(),
	}
	if len(m.Rack.Topology().Etcd) > 0 {
		// It wants every member to answer, where a quorum will do.
		start.NodeRegistration.IgnorePreflightErrors = append(start.NodeRegistration.IgnorePreflightErrors, "ExternalEtcdVersion")
	}
	together := len(founding.Members) > 0
	if together {
		start.Patches = &patches{protocol.KubernetesDir + protocol.FoundingPatchDir}
	}
	step, err := m.step(start, m.cluster(), m.kubeletConfig(), m.proxyConfig())
	if together {
		err = errors.Join(err, addFoundingPatches(step.Files, founding))
	}
	return step, err
}

// addFoundingPatches names all founders to etcd, which takes the last of a repeated flag. In the
// ClusterConfiguration, the list would override the one that a later join works out.
func addFoundingPatches(files map[string][]byte, founding lifecycle.Founding) (err error) {
	for name, content := range maps.Clone(files) {
		if patch, found := strings.CutPrefix(name, protocol.PatchDir); found {
			files[protocol.FoundingPatchDir+patch] = content
		}
	}
	const command = "/spec/containers/0/command/-"
	// The name sorts before any of the user's patches, which may add containers.
	files[protocol.FoundingPatchDir+"etcd!founders+json.yaml"], err = yaml.Marshal([]patchOperation{
		{"add", command, "--initial-cluster=" + protocol.EtcdInitialCluster(founding.Members)},
		{"add", command, "--initial-cluster-token=" + founding.Token},
	})
	return err
}

func (m Member) kubeletConfig() map[string]any {
	k := m.Rack.Kubernetes
	return componentConfig("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", clusterKubelet(k), k.Kubelet)
}

func (m Member) proxyConfig() map[string]any {
	return componentConfig("kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration", kubeProxy(m.Rack.Kubernetes))
}

// Settings returns the step from which the kubeadm of a release writes a member's settings anew, less the keys.
// kubelet, if set, is the KubeletConfiguration to use in place of the rack's.
func (m Member) Settings(version, kubelet string) (protocol.KubeadmStep, error) {
	start, cluster := m.forRelease(version)
	shared := m.kubeletConfig()
	if kubelet != "" {
		if shared = nil; yaml.Unmarshal([]byte(kubelet), &shared) != nil {
			return protocol.KubeadmStep{}, errors.New("kube-system/kubelet-config holds no KubeletConfiguration")
		}
	}
	if !m.Machine.Has(inventory.ControlPlane) {
		// Every phase refuses a directory with an authority but not its key, and the kubelet's default follows the directory.
		cluster.CertificatesDir = "/run/pilotlight/no-certificates"
		authentication, _ := shared["authentication"].(map[string]any)
		x509, _ := authentication["x509"].(map[string]any)
		x509 = collect.Merge(map[string]any{"clientCAFile": protocol.KubernetesDir + "pki/ca.crt"}, x509, collect.Replace)
		shared["authentication"] = collect.Merge(authentication, map[string]any{"x509": x509}, collect.Replace)
	}
	if !m.Address.IsValid() {
		start.LocalAPIEndpoint.AdvertiseAddress = unusedAddress
	}
	return m.step(start, cluster, shared, m.proxyConfig())
}

// unusedAddress stands for the API server of a worker that has no fixed address. kubeadm would look for a default route.
const unusedAddress = "192.0.2.1"

func (m Member) forRelease(version string) (initConfiguration, clusterConfiguration) {
	cluster := m.cluster()
	cluster.KubernetesVersion = "v" + version
	return initConfiguration{typeMeta: typeMeta{apiVersion, "InitConfiguration"}, LocalAPIEndpoint: m.localEndpoint(), common: m.common()}, cluster
}

func kubeProxy(k *inventory.Kubernetes) map[string]any {
	proxy := map[string]any{}
	if k.ProxyMode != "" && k.ProxyMode != "none" {
		proxy["mode"] = k.ProxyMode
	}
	maps.Copy(proxy, k.KubeProxy)
	if proxy["mode"] == "ipvs" {
		// IPVS binds every Service's address on every Node, and without this each would answer ARP for MetalLB's.
		ipvs := map[string]any{"strictARP": true}
		given, _ := proxy["ipvs"].(map[string]any)
		maps.Copy(ipvs, given)
		proxy["ipvs"] = ipvs
	}
	return proxy
}

// discoveryFile names the cluster and its authority. Discovery by the token would wait, in
// rounds of 5 s, for the controller manager to sign cluster-info with a token that is so new.
const discoveryFile = "discovery.conf"

// Join returns the step with which the member joins, less a control plane's keys. ca is in PEM.
func (m Member) Join(token string, ca []byte) (protocol.KubeadmStep, error) {
	join := joinConfiguration{
		typeMeta:  typeMeta{apiVersion, "JoinConfiguration"},
		Discovery: discovery{fileDiscovery{protocol.KubernetesDir + discoveryFile}, token},
		common:    m.common(),
	}
	if m.Machine.Has(inventory.ControlPlane) {
		join.ControlPlane = &joinControlPlane{m.localEndpoint()}
	}
	step, err := m.step(join)
	cluster, writeErr := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"cluster": {Server: "https://" + m.Endpoint.HostPort(), CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"anonymous": {}},
		Contexts:       map[string]*clientcmdapi.Context{"join": {Cluster: "cluster", AuthInfo: "anonymous"}},
		CurrentContext: "join",
	})
	step.Files[discoveryFile] = cluster
	return step, errors.Join(err, writeErr)
}

// Renewal returns the configuration with which the kubeadm of a release renews a control plane's certificates.
func (m Member) Renewal(version string) (string, error) {
	step, err := m.step(m.forRelease(version))
	return step.Config, err
}

func (m Member) localEndpoint() apiEndpoint {
	return apiEndpoint{m.Address.String(), m.Rack.Topology().BindPort}
}

func (m Member) common() common {
	node := nodeRegistration{Name: m.Machine.Name, CRISocket: "unix:///run/containerd/containerd.sock"}
	node.IgnorePreflightErrors = m.Rack.SkippedChecks(m.Machine)
	// With the taints here, no pod lands before they do.
	node.Taints = append([]inventory.Taint{}, m.Rack.TaintsOf(m.Machine)...)
	if m.Address.IsValid() {
		node.KubeletExtraArgs = []arg{{"node-ip", m.Address.String()}}
	}
	c := common{NodeRegistration: node, Timeouts: timeouts{protocol.APITimeout, protocol.StartTimeout}}
	if len(m.Rack.Kubernetes.Patches)+len(m.Rack.SettingsOf(m.Machine).Kubelet) > 0 {
		c.Patches = &patches{protocol.KubernetesDir + protocol.PatchDir}
	}
	return c
}

func (m Member) cluster() clusterConfiguration {
	k := m.Rack.Kubernetes
	names := append([]string{m.Rack.Network.APIName()}, k.CertSANs...)
	if m.EndpointAddress.IsValid() {
		names = append(names, m.EndpointAddress.String())
	}
	return clusterConfiguration{
		typeMeta:                  typeMeta{apiVersion, "ClusterConfiguration"},
		ClusterName:               m.Rack.Name,
		KubernetesVersion:         "v" + k.Version,
		CertificateValidityPeriod: m.Rack.Upkeep.Certificates().String(),
		ImageRepository:           k.ImageRepository,
		ControlPlaneEndpoint:      m.Endpoint.HostPort(),
		Networking:                networking{k.PodCIDR.String(), k.ServiceCIDR.String()},
		APIServer:                 apiServer{component{args(k, apiServerFlags(k), k.APIServerArgs), apiServerVolumes(k)}, names},
		ControllerManager: component{
			ExtraArgs: args(k, map[string]string{"flex-volume-plugin-dir": protocol.VolumePluginDir}, k.ControllerManagerArgs),
		},
		Scheduler: component{ExtraArgs: args(k, map[string]string{}, k.SchedulerArgs)},
		DNS:       image{k.CoreDNSTag()},
		Proxy:     addon{Disabled: k.ProxyMode == "none"},
		Etcd:      m.etcd(),
	}
}

func (m Member) etcd() etcd {
	members := m.Rack.Topology().Etcd
	if len(members) == 0 {
		return etcd{Local: &image{inventory.EtcdTag(m.Etcd)}}
	}
	external := &externalEtcd{
		CAFile:   protocol.KubernetesDir + "pki/etcd/ca.crt",
		CertFile: protocol.KubernetesDir + "pki/apiserver-etcd-client.crt",
		KeyFile:  protocol.KubernetesDir + "pki/apiserver-etcd-client.key",
	}
	external.Endpoints = collect.Map(members, func(member inventory.Machine) string { return protocol.EtcdClientURL(member.Address) })
	return etcd{External: external}
}

// args lays the user's flags over ours.
func args(k *inventory.Kubernetes, flags, users map[string]string) (all []arg) {
	if len(k.TLSCipherSuites) > 0 {
		flags["tls-cipher-suites"] = strings.Join(k.TLSCipherSuites, ",")
	}
	ourPlugins := flags[admissionPlugins]
	maps.Copy(flags, users)
	if ourPlugins != "" {
		// The API server refuses a plugin that is both enabled and disabled.
		disabled := commaItems(users["disable-admission-plugins"])
		enabled := slices.DeleteFunc(commaItems(ourPlugins), func(plugin string) bool { return slices.Contains(disabled, plugin) })
		flags[admissionPlugins] = strings.Join(append(enabled, commaItems(users[admissionPlugins])...), ",")
	}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		for value := range strings.SplitSeq(flags[name], "\n") {
			all = append(all, arg{name, value})
		}
	}
	return all
}

// commaItems returns the items of a flag that takes a list, however often it is repeated.
func commaItems(values string) []string { return strings.Fields(strings.ReplaceAll(values, ",", " ")) }

// componentConfig lays each set of fields over the one before.
func componentConfig(apiVersion, kind string, layers ...map[string]any) map[string]any {
	config := map[string]any{}
	for _, layer := range layers {
		maps.Copy(config, layer)
	}
	config["apiVersion"], config["kind"] = apiVersion, kind
	return config
}

func (m Member) step(documents ...any) (protocol.KubeadmStep, error) {
	var errs []error
	encode := func(value any) []byte {
		text, err := yaml.Marshal(value)
		errs = append(errs, err)
		return text
	}
	texts := collect.Map(documents, func(document any) string { return string(encode(document)) })
	files := map[string][]byte{}
	if m.Machine.Has(inventory.ControlPlane) {
		files = apiServerFiles(m.Rack.Kubernetes, encode)
	}
	for name, text := range m.Rack.Kubernetes.Patches {
		files[protocol.PatchDir+name] = []byte(text)
	}
	if own := m.Rack.SettingsOf(m.Machine).Kubelet; len(own) > 0 {
		// Patches apply in the order of their names, so this one comes last.
		files[protocol.PatchDir+"kubeletconfigurationzz+merge.yaml"] = encode(kubeletPatch(m.Rack.Kubernetes, own))
	}
	return protocol.KubeadmStep{Config: strings.Join(texts, "---\n"), Files: files}, errors.Join(errs...)
}
