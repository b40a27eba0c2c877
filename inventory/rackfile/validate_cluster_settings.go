package rackfile

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/internal/componentconfig"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

func (v *validator) clusterSettings(k *inventory.Kubernetes) {
	for i, name := range k.CertSANs {
		if addr, err := netip.ParseAddr(name); (err != nil || addr.Zone() != "") && !inventory.IsDomain(strings.TrimPrefix(name, "*.")) {
			v.Addf(yamldoc.Item("kubernetes.certSANs", i), "%q is neither an address nor a lower-case host name", name)
		}
	}
	if _, err := reference.ParseNamed(k.ImageRepository + "/pause"); k.ImageRepository != "" && err != nil {
		v.Addf("kubernetes.imageRepository", "%q is not a registry, with or without a path, such as registry.example.com/k8s", k.ImageRepository)
	}
	v.componentFlags(k)
	v.kubelets(k)
	v.kubeProxy(k)
	v.patches(k)
	v.eventRateLimits(k.EventRateLimits)
	v.cipherSuites(k.TLSCipherSuites)
	optionalOneOf(v, "kubernetes.proxyMode", k.ProxyMode, "iptables", "ipvs", "nftables", "none")
	if k.OIDC != nil {
		v.oidc(*k.OIDC)
	}
	if k.Audit != nil && k.Audit.Policy != "" {
		var policy struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string
			Rules      []struct{}
		}
		if err := yaml.Unmarshal([]byte(k.Audit.Policy), &policy); err != nil ||
			policy.APIVersion+policy.Kind != "audit.k8s.io/v1Policy" || len(policy.Rules) == 0 {
			v.Addf("kubernetes.audit.policy", "must be the text of an audit.k8s.io/v1 Policy, with at least one rule")
		}
	}
}

func (v *validator) eventRateLimits(limits []inventory.EventRateLimit) {
	for i, limit := range limits {
		path := yamldoc.Item("kubernetes.eventRateLimits", i)
		oneOf(v, path+".type", limit.Type, "Server", "Namespace", "User", "SourceAndObject")
		if min(limit.QPS, limit.Burst) < 1 || limit.CacheSize < 0 || max(limit.QPS, limit.Burst, limit.CacheSize) > 1<<30 {
			v.Addf(path, "needs a qps and a burst of at least 1")
		}
	}
}

func (v *validator) cipherSuites(names []string) {
	secure := collect.Map(tls.CipherSuites(), func(suite *tls.CipherSuite) string { return suite.Name })
	for i, name := range names {
		if !slices.Contains(secure, name) {
			v.Addf(yamldoc.Item("kubernetes.tlsCipherSuites", i), "%q is not one of %s", name, strings.Join(secure, ", "))
		}
	}
	if len(names) > 0 && !slices.Contains(names, componentconfig.RequiredCipherSuite) {
		v.Addf("kubernetes.tlsCipherSuites", "must include %s, without which the API server does not start", componentconfig.RequiredCipherSuite)
	}
}

func (v *validator) oidc(oidc inventory.OIDC) {
	if !strings.HasPrefix(oidc.IssuerURL, "https://") || strings.ContainsAny(oidc.IssuerURL, "?#") {
		v.Addf("kubernetes.oidc.issuerURL", "must be a URL that starts with https://, and has no query")
	} else {
		v.optionalURL("kubernetes.oidc.issuerURL", oidc.IssuerURL)
	}
	if oidc.ClientID == "" {
		v.Addf("kubernetes.oidc.clientID", "is required")
	}
	if oidc.CA != "" && (!x509.NewCertPool().AppendCertsFromPEM([]byte(oidc.CA)) || strings.Contains(oidc.CA, "PRIVATE KEY")) {
		v.Addf("kubernetes.oidc.ca", "must be the text of a certificate in PEM, and no key")
	}
}

// registryName checks a key that is looked up by the registry in an image's name.
func (v *validator) registryName(path, name string) {
	if named, err := reference.ParseNamed(name + "/a/b"); err != nil || reference.Domain(named) != name {
		v.Addf(path, "%q is not a registry's name, such as docker.io or registry.example.com:5000", name)
	}
	if name == "registry-1.docker.io" {
		v.Addf(path, "is known as docker.io; use that")
	}
}

func (v *validator) registry(path, name string, registry inventory.Registry) {
	v.registryName(path, name)
	for i, mirror := range registry.Mirrors {
		if at := yamldoc.Item(path+".mirrors", i); strings.ContainsAny(mirror, "?#") {
			v.Addf(at, "containerd ignores what follows a ? or a #; remove it")
		} else {
			v.optionalURL(at, mirror)
		}
	}
	if registry.Username == "" && registry.Password != "" {
		v.Addf(path, "needs a username to go with its password")
	}
	v.oneLine(path+".username", registry.Username)
	v.oneLine(path+".password", registry.Password)
}
