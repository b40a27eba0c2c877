package kubeadm

import (
	"cmp"
	"encoding/base64"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// The API server's own files are beside its keys, which kubeadm mounts into its
// pod, and a reset removes.
const (
	EncryptionFile  = "pki/pilotlight/encryption.yaml"
	admissionFile   = "pki/pilotlight/admission.yaml"
	auditPolicyFile = "pki/pilotlight/audit-policy.yaml"
	oidcCAFile      = "pki/pilotlight/oidc-ca.crt"

	auditLogDir      = "/var/log/kubernetes"
	admissionPlugins = "enable-admission-plugins"
)

// defaultAuditPolicy logs no body, so no Secret, and none of the cluster's heartbeat.
const defaultAuditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*"]
  - level: None
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
      - {group: "", resources: [events]}
      - {group: events.k8s.io}
  - level: Metadata
`

// EncryptionConfig returns the text of [EncryptionFile] for a key of 32 bytes. The API server reads with any provider, and writes with the first.
func EncryptionConfig(key []byte, writes bool) []byte {
	first, second := fmt.Sprintf("secretbox: {keys: [{name: key1, secret: %q}]}", base64.StdEncoding.EncodeToString(key)), "identity: {}"
	if !writes {
		first, second = second, first
	}
	return fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - %s
      - %s
`, first, second)
}

func apiServerFlags(k *inventory.Kubernetes) map[string]string {
	flags := map[string]string{admissionPlugins: "NodeRestriction"}
	// A kubelet that signs its own certificate could not be verified.
	if bootstraps, set := k.Kubelet["serverTLSBootstrap"]; !set || bootstraps == true {
		flags["kubelet-certificate-authority"] = protocol.KubernetesDir + "pki/ca.crt"
	}
	if k.EncryptAtRest == nil || *k.EncryptAtRest {
		flags["encryption-provider-config"] = protocol.KubernetesDir + EncryptionFile
	}
	if len(k.EventRateLimits) > 0 {
		flags[admissionPlugins] += ",EventRateLimit"
		flags["admission-control-config-file"] = protocol.KubernetesDir + admissionFile
	}
	if k.Audit != nil {
		flags["audit-policy-file"], flags["audit-log-path"] = protocol.KubernetesDir+auditPolicyFile, auditLogDir+"/audit.log"
		flags["audit-log-maxage"], flags["audit-log-maxbackup"], flags["audit-log-maxsize"] = "30", "10", "100"
	}
	if o := k.OIDC; o != nil {
		flags["oidc-issuer-url"], flags["oidc-client-id"] = o.IssuerURL, o.ClientID
		flags["oidc-username-claim"], flags["oidc-groups-claim"] = cmp.Or(o.UsernameClaim, "email"), cmp.Or(o.GroupsClaim, "groups")
		// Without prefixes, the provider could name someone system:masters.
		flags["oidc-username-prefix"], flags["oidc-groups-prefix"] = cmp.Or(o.UsernamePrefix, "oidc:"), cmp.Or(o.GroupsPrefix, "oidc:")
		if o.CA != "" {
			flags["oidc-ca-file"] = protocol.KubernetesDir + oidcCAFile
		}
	}
	return flags
}

func apiServerVolumes(k *inventory.Kubernetes) []volume {
	if k.Audit == nil {
		return nil
	}
	return []volume{{Name: "audit-log", HostPath: auditLogDir, MountPath: auditLogDir, PathType: "DirectoryOrCreate"}}
}

func apiServerFiles(k *inventory.Kubernetes, encode func(any) []byte) map[string][]byte {
	files := map[string][]byte{}
	if len(k.EventRateLimits) > 0 {
		limits := rateLimits{typeMeta{"eventratelimit.admission.k8s.io/v1alpha1", "Configuration"}, k.EventRateLimits}
		files[admissionFile] = encode(admissionConfiguration{
			typeMeta{"apiserver.config.k8s.io/v1", "AdmissionConfiguration"}, []admissionPlugin{{"EventRateLimit", limits}},
		})
	}
	if k.Audit != nil {
		files[auditPolicyFile] = []byte(cmp.Or(k.Audit.Policy, defaultAuditPolicy))
	}
	if k.OIDC != nil && k.OIDC.CA != "" {
		files[oidcCAFile] = []byte(k.OIDC.CA + "\n")
	}
	return files
}

type admissionConfiguration struct {
	typeMeta
	Plugins []admissionPlugin `json:"plugins"`
}

type admissionPlugin struct {
	Name          string     `json:"name"`
	Configuration rateLimits `json:"configuration"`
}

type rateLimits struct {
	typeMeta
	Limits []inventory.EventRateLimit `json:"limits"`
}
