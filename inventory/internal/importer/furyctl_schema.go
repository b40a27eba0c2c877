package importer

import "github.com/pilotlight/pilotlight/inventory"

// These types follow furyctl's schema for the kind Immutable, so that a key it
// would refuse is refused here. What is typed "any" is Butane's to judge, or is
// not carried over.

type furyFile struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Flags any `json:"flags"`
	Spec  struct {
		DistributionVersion string             `json:"distributionVersion"`
		Infrastructure      furyInfrastructure `json:"infrastructure"`
		Kubernetes          furyKubernetes     `json:"kubernetes"`
		Distribution        any                `json:"distribution"`
		Plugins             any                `json:"plugins"`
		ToolsConfiguration  any                `json:"toolsConfiguration"`
	} `json:"spec"`
}

type furyInfrastructure struct {
	SSH struct {
		Username       string `json:"username"`
		PrivateKeyPath string `json:"privateKeyPath"`
		PublicKeyPath  string `json:"publicKeyPath"`
	} `json:"ssh"`
	IPXEServer struct {
		URL                 any      `json:"url"`
		BindAddress         any      `json:"bindAddress"`
		BindPort            any      `json:"bindPort"`
		PreInstallCommands  []string `json:"preInstallCommands"`
		PostInstallCommands []string `json:"postInstallCommands"`
	} `json:"ipxeServer"`
	Proxy struct {
		HTTP    string `json:"http"`
		HTTPS   string `json:"https"`
		NoProxy string `json:"noProxy"`
	} `json:"proxy"`
	LoadBalancers struct {
		Members    []furyMember   `json:"members"`
		Keepalived furyKeepalived `json:"keepalived"`
		Containerd furyContainerd `json:"containerd"`
		HAProxy    struct {
			Configuration any `json:"configuration"`
			Image         any `json:"image"`
			Tag           any `json:"tag"`
		} `json:"haproxy"`
	} `json:"loadBalancers"`
	Nodes []furyNode `json:"nodes"`
}

type furyNode struct {
	Hostname        string `json:"hostname"`
	MACAddress      string `json:"macAddress"`
	Arch            string `json:"arch"`
	KernelArguments struct {
		ShouldExist    any `json:"shouldExist"`
		ShouldNotExist any `json:"shouldNotExist"`
	} `json:"kernelArguments"`
	KernelParameters []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"kernelParameters"`
	Network struct {
		Ethernets map[string]furyEthernet `json:"ethernets"`
	} `json:"network"`
	Storage struct {
		InstallDisk string `json:"installDisk"`
		Disks       any    `json:"disks"`
		Filesystems any    `json:"filesystems"`
		Directories any    `json:"directories"`
		Files       any    `json:"files"`
		Links       any    `json:"links"`
	} `json:"storage"`
	Systemd any `json:"systemd"`
	Passwd  any `json:"passwd"`
}

type furyEthernet struct {
	DHCP4       bool     `json:"dhcp4"`
	Addresses   []string `json:"addresses"`
	Gateway     string   `json:"gateway"`
	Nameservers struct {
		Addresses []string `json:"addresses"`
		Search    []string `json:"search"`
	} `json:"nameservers"`
	Routes []struct {
		To  string `json:"to"`
		Via string `json:"via"`
	} `json:"routes"`
}

type furyKubernetes struct {
	PKIPath    any    `json:"pkiPath"`
	Version    string `json:"version"`
	Networking struct {
		PodCIDR     string `json:"podCIDR"`
		ServiceCIDR string `json:"serviceCIDR"`
	} `json:"networking"`
	ControlPlane struct {
		Address    string         `json:"address"`
		Members    []furyMember   `json:"members"`
		Keepalived furyKeepalived `json:"keepalived"`
		furyNodeSettings
	} `json:"controlPlane"`
	Etcd struct {
		Members []furyMember `json:"members"`
	} `json:"etcd"`
	NodeGroups []struct {
		Name  string       `json:"name"`
		Nodes []furyMember `json:"nodes"`
		furyNodeSettings
	} `json:"nodeGroups"`
	Advanced furyAdvanced `json:"advanced"`
}

type furyAdvanced struct {
	APIServer struct {
		CertSANs []string `json:"certSANs"`
	} `json:"apiServer"`
	ControllerManager struct {
		GCThreshold *int `json:"gcThreshold"`
	} `json:"controllerManager"`
	Encryption struct {
		Configuration          any      `json:"configuration"`
		TLSCipherSuites        []string `json:"tlsCipherSuites"`
		TLSCipherSuitesKubelet []string `json:"tlsCipherSuitesKubelet"`
	} `json:"encryption"`
	Registry             string                     `json:"registry"`
	Containerd           furyContainerd             `json:"containerd"`
	KubeletConfiguration map[string]any             `json:"kubeletConfiguration"`
	KubeProxy            map[string]any             `json:"kubeProxy"`
	OIDC                 furyOIDC                   `json:"oidc"`
	EventRateLimits      []inventory.EventRateLimit `json:"eventRateLimits"`
	Cloud                any                        `json:"cloud"`
	Users                any                        `json:"users"`
}

type furyOIDC struct {
	IssuerURL      string `json:"issuer_url"`
	ClientID       string `json:"client_id"`
	CAFile         string `json:"ca_file"`
	UsernameClaim  string `json:"username_claim"`
	UsernamePrefix string `json:"username_prefix"`
	GroupsClaim    string `json:"groups_claim"`
	GroupPrefix    string `json:"group_prefix"`
}

type furyContainerd struct {
	RegistryConfigs []furyRegistry `json:"registryConfigs"`
	furyContainerdTuning
}

// furyContainerdTuning is not carried over.
type furyContainerdTuning struct {
	StorageDir                         any `json:"storageDir"`
	StateDir                           any `json:"stateDir"`
	SystemdDir                         any `json:"systemdDir"`
	DebugLevel                         any `json:"debugLevel"`
	MetricsAddress                     any `json:"metricsAddress"`
	MetricsGRPCHistogram               any `json:"metricsGrpcHistogram"`
	OOMScore                           any `json:"oomScore"`
	GRPCMaxRecvMessageSize             any `json:"grpcMaxRecvMessageSize"`
	GRPCMaxSendMessageSize             any `json:"grpcMaxSendMessageSize"`
	MaxContainerLogLineSize            any `json:"maxContainerLogLineSize"`
	DeviceOwnershipFromSecurityContext any `json:"deviceOwnershipFromSecurityContext"`
	SelfManagedRepositories            any `json:"selfmanagedRepositories"`
}

type furyRegistry struct {
	Registry           string   `json:"registry"`
	Username           string   `json:"username"`
	Password           string   `json:"password" text:"verbatim"`
	InsecureSkipVerify bool     `json:"insecureSkipVerify"`
	MirrorEndpoint     []string `json:"mirrorEndpoint"`
}

type furyNodeSettings struct {
	Labels               map[string]string `json:"labels"`
	Annotations          map[string]string `json:"annotations" text:"verbatim"`
	Taints               []inventory.Taint `json:"taints"`
	KubeletConfiguration map[string]any    `json:"kubeletConfiguration"`
}

type furyMember struct {
	Hostname string `json:"hostname"`
	IP       string `json:"ip"`
}

type furyKeepalived struct {
	Enabled         bool   `json:"enabled"`
	IP              string `json:"ip"`
	Interface       any    `json:"interface"`
	VirtualRouterID any    `json:"virtualRouterId"`
	Passphrase      any    `json:"passphrase"`
}
