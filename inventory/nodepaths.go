package inventory

// Where things live on a node. Ignition configs name these paths, and the
// agent puts the files there.
const (
	AgentPath       = "/opt/bin/pilotlight"
	AgentConfigPath = "/etc/pilotlight/agent.json"
	// AgentStateDir is in RAM on the live system, and on the disk afterwards.
	AgentStateDir = "/var/lib/pilotlight"
	// AgentCertificatePath and AgentKeyPath are the machine's identity, for the agent and for containerd.
	AgentCertificatePath = AgentStateDir + "/agent.crt"
	AgentKeyPath         = AgentStateDir + "/agent.key"
	// ApplianceCAPath is where containerd finds the authority of the appliance's registry.
	ApplianceCAPath = "/etc/pilotlight/ca.crt"
	BannerPath      = "/etc/issue.d/pilotlight.issue"
	SysctlPath      = "/etc/sysctl.d/90-pilotlight.conf"
)

// What the roles' units read. The agent writes these when the machine's turn comes.
const (
	KeepalivedConfigPath = "/etc/pilotlight/keepalived.conf"
	HAProxyConfigPath    = "/etc/pilotlight/haproxy.cfg"
	EtcdDir              = "/etc/pilotlight/etcd"
	EtcdConfigPath       = EtcdDir + "/etcd.yaml"
	EtcdDataDir          = "/var/lib/pilotlight-etcd"
	EtcdProgram          = "/opt/pilotlight/etcd"
	RegistriesDir        = "/etc/containerd/certs.d"

	KeepalivedUnit = "pilotlight-keepalived.service"
	HAProxyUnit    = "pilotlight-haproxy.service"
	EtcdUnit       = "pilotlight-etcd.service"
)
