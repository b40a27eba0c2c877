package inventory

import (
	"net/netip"
	"strings"
)

// Kubernetes describes the cluster.
type Kubernetes struct {
	// Version has no leading "v".
	Version     string       `json:"version"`
	Endpoint    Endpoint     `json:"endpoint,omitzero" doc:"Where the API is: an address or a name, with a port if that is not 6443."`
	Balancer    Balancer     `json:"balancer,omitzero"`
	PodCIDR     netip.Prefix `json:"podCIDR" required:"false"`
	ServiceCIDR netip.Prefix `json:"serviceCIDR" required:"false"`

	CertSANs        []string `json:"certSANs,omitempty" doc:"More names and addresses for the API's certificate."`
	ImageRepository string   `json:"imageRepository,omitempty" doc:"Where Kubernetes' own images are, in place of registry.k8s.io."`

	// A flag that is repeated has a line for each of its values.
	APIServerArgs         map[string]string `json:"apiServerArgs,omitempty" doc:"Flags, without their dashes. A list, or a value of several lines, repeats its flag." text:"lines"`
	ControllerManagerArgs map[string]string `json:"controllerManagerArgs,omitempty" doc:"Flags, without their dashes. A list, or a value of several lines, repeats its flag." text:"lines"`
	SchedulerArgs         map[string]string `json:"schedulerArgs,omitempty" doc:"Flags, without their dashes. A list, or a value of several lines, repeats its flag." text:"lines"`

	EventRateLimits []EventRateLimit `json:"eventRateLimits,omitempty"`
	OIDC            *OIDC            `json:"oidc,omitempty"`
	Audit           *Audit           `json:"audit,omitempty" doc:"Turns the audit log on."`
	TLSCipherSuites []string         `json:"tlsCipherSuites,omitempty" doc:"What TLS 1.2 may use, by Go's names."`
	// EncryptAtRest is on unless it is set to false.
	EncryptAtRest *bool  `json:"encryptAtRest,omitempty" doc:"Whether Secrets are encrypted in etcd. The default is true."`
	ProxyMode     string `json:"proxyMode,omitempty" enum:"iptables,ipvs,nftables,none"`

	// Kubelet and KubeProxy are fields of the components' own configuration
	// kinds, which change with every Kubernetes release.
	Kubelet   map[string]any `json:"kubelet,omitempty"`
	KubeProxy map[string]any `json:"kubeProxy,omitempty"`
	// Patches are kubeadm's, by their file names.
	Patches map[string]string `json:"patches,omitempty" doc:"kubeadm's patches, by their file names." text:"verbatim"`
}

// Balancer says what stands behind the endpoint.
type Balancer struct {
	Address  netip.Addr `json:"address,omitzero" doc:"The address of an endpoint that is a name."`
	External bool       `json:"external,omitempty" doc:"The endpoint is someone else's balancer, although it is in the rack's subnets."`
	HAProxy  string     `json:"haproxy,omitempty" doc:"Sections to add to HAProxy's configuration." text:"verbatim"`
}

// EventRateLimit is a limit of the EventRateLimit admission plugin, in its own words.
type EventRateLimit struct {
	Type      string `json:"type" enum:"Server,Namespace,User,SourceAndObject"`
	QPS       int    `json:"qps"`
	Burst     int    `json:"burst"`
	CacheSize int    `json:"cacheSize,omitempty"`
}

// OIDC lets the API server accept an identity provider's tokens.
type OIDC struct {
	IssuerURL      string `json:"issuerURL"`
	ClientID       string `json:"clientID"`
	CA             string `json:"ca,omitempty" doc:"The provider's certificate authority, in PEM."`
	CAFile         string `json:"caFile,omitempty" writeOnly:"true" doc:"A file that holds ca. The API reads none."`
	UsernameClaim  string `json:"usernameClaim,omitempty"`
	UsernamePrefix string `json:"usernamePrefix,omitempty"`
	GroupsClaim    string `json:"groupsClaim,omitempty"`
	GroupsPrefix   string `json:"groupsPrefix,omitempty"`
}

// Audit configures the API server's audit log.
type Audit struct {
	Policy string `json:"policy,omitempty" doc:"An audit.k8s.io/v1 Policy. The default logs the metadata of all but leases, events and probes." text:"verbatim"`
}

// PatchesKubelet reports whether one of the patches may set a field of KubeletConfiguration.
func (k *Kubernetes) PatchesKubelet(field string) bool {
	top, _, _ := strings.Cut(field, ".")
	for name, text := range k.Patches {
		if strings.HasPrefix(name, "kubeletconfiguration") && strings.Contains(text, top) {
			return true
		}
	}
	return false
}
