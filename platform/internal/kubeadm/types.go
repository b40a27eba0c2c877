package kubeadm

import "github.com/pilotlight/pilotlight/inventory"

// The parts of kubeadm's v1beta4 API that we set. Its own types live in
// k8s.io/kubernetes, which cannot be imported as a library.

const apiVersion = "kubeadm.k8s.io/v1beta4"

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type initConfiguration struct {
	typeMeta
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens,omitempty"`
	LocalAPIEndpoint apiEndpoint      `json:"localAPIEndpoint"`
	common
}

// common is what starting and joining share.
type common struct {
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	Patches          *patches         `json:"patches,omitempty"`
	Timeouts         timeouts         `json:"timeouts"`
}

type patches struct {
	Directory string `json:"directory"`
}

// patchOperation is one of a JSON Patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

type timeouts struct {
	KubernetesAPICall                string `json:"kubernetesAPICall"`
	ControlPlaneComponentHealthCheck string `json:"controlPlaneComponentHealthCheck"`
}

type bootstrapToken struct {
	TTL string `json:"ttl"`
}

type apiEndpoint struct {
	AdvertiseAddress string `json:"advertiseAddress"`
	BindPort         uint16 `json:"bindPort"`
}

type nodeRegistration struct {
	Name                  string   `json:"name"`
	CRISocket             string   `json:"criSocket"`
	KubeletExtraArgs      []arg    `json:"kubeletExtraArgs,omitempty"`
	IgnorePreflightErrors []string `json:"ignorePreflightErrors,omitempty"`
	// ImagePullSerial is true unless it is given.
	ImagePullSerial bool `json:"imagePullSerial"`
	// Taints that are nil mean kubeadm's default; empty ones mean none.
	Taints []inventory.Taint `json:"taints"`
}

type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type clusterConfiguration struct {
	typeMeta
	ClusterName               string     `json:"clusterName"`
	KubernetesVersion         string     `json:"kubernetesVersion"`
	CertificateValidityPeriod string     `json:"certificateValidityPeriod"`
	CertificatesDir           string     `json:"certificatesDir,omitempty"`
	ImageRepository           string     `json:"imageRepository,omitempty"`
	ControlPlaneEndpoint      string     `json:"controlPlaneEndpoint"`
	Networking                networking `json:"networking"`
	APIServer                 apiServer  `json:"apiServer"`
	ControllerManager         component  `json:"controllerManager"`
	Scheduler                 component  `json:"scheduler"`
	Proxy                     addon      `json:"proxy,omitzero"`
	DNS                       image      `json:"dns"`
	Etcd                      etcd       `json:"etcd"`
}

type networking struct {
	PodSubnet     string `json:"podSubnet"`
	ServiceSubnet string `json:"serviceSubnet"`
}

type apiServer struct {
	component
	CertSANs []string `json:"certSANs"`
}

type component struct {
	ExtraArgs    []arg    `json:"extraArgs,omitempty"`
	ExtraVolumes []volume `json:"extraVolumes,omitempty"`
}

type volume struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	PathType  string `json:"pathType"`
}

type addon struct {
	Disabled bool `json:"disabled"`
}

type image struct {
	ImageTag string `json:"imageTag"`
}

type etcd struct {
	Local    *image        `json:"local,omitempty"`
	External *externalEtcd `json:"external,omitempty"`
}

type externalEtcd struct {
	Endpoints []string `json:"endpoints"`
	CAFile    string   `json:"caFile"`
	CertFile  string   `json:"certFile"`
	KeyFile   string   `json:"keyFile"`
}

type joinConfiguration struct {
	typeMeta
	Discovery    discovery         `json:"discovery"`
	ControlPlane *joinControlPlane `json:"controlPlane,omitempty"`
	common
}

type joinControlPlane struct {
	LocalAPIEndpoint apiEndpoint `json:"localAPIEndpoint"`
}

type discovery struct {
	File              fileDiscovery `json:"file"`
	TLSBootstrapToken string        `json:"tlsBootstrapToken"`
}

type fileDiscovery struct {
	KubeConfigPath string `json:"kubeConfigPath"`
}
