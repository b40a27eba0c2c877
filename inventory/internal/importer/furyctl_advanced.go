package importer

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"strconv"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/componentconfig"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// advanced returns the cluster's settings, as fields of the kubernetes section.
func (f *furyctl) advanced(in furyAdvanced) []*node {
	const encryption = advancedPath + ".encryption"
	var threshold *node
	if pods := in.ControllerManager.GCThreshold; pods != nil {
		threshold = word(strconv.Itoa(*pods), f.at(advancedPath+".controllerManager.gcThreshold"))
	}
	kubelet := f.kubelet(in.KubeletConfiguration, advancedPath+".kubeletConfiguration")
	suites := in.Encryption.TLSCipherSuitesKubelet
	if in.KubeletConfiguration["tlsCipherSuites"] == nil {
		kubelet = append(kubelet, list(f.words(suites, encryption+".tlsCipherSuitesKubelet")...).as("tlsCipherSuites"))
	} else if len(suites) > 0 {
		f.dropf(f.at(encryption+".tlsCipherSuitesKubelet"), "kubeletConfiguration has tlsCipherSuites too, and those are kept")
	}
	return []*node{
		list(f.words(in.APIServer.CertSANs, advancedPath+".apiServer.certSANs")...).as("certSANs"),
		f.field(in.Registry, advancedPath+".registry").as("imageRepository"),
		mapping(threshold.as("terminated-pod-gc-threshold")).as("controllerManagerArgs"),
		f.eventRateLimits(in.EventRateLimits, advancedPath+".eventRateLimits").as("eventRateLimits"),
		f.oidc(in.OIDC, advancedPath+".oidc").as("oidc"),
		f.cipherSuites(in.Encryption.TLSCipherSuites, encryption+".tlsCipherSuites").as("tlsCipherSuites"),
		f.proxyMode(in.KubeProxy, advancedPath+".kubeProxy").as("proxyMode"),
		mapping(kubelet...).as("kubelet"),
	}
}

func (f *furyctl) kubelet(fields map[string]any, path string) (settings []*node) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := path + "." + key
		if outside(fields[key]) != "" {
			f.dropf(f.at(at), notResolvable)
		} else {
			settings = append(settings, f.freeForm(fields[key], at).as(key))
		}
	}
	return settings
}

func (f *furyctl) eventRateLimits(in []inventory.EventRateLimit, path string) *node {
	var limits []*node
	for i, limit := range in {
		at := yamldoc.Item(path, i)
		scope := f.word(limit.Type, at+".type")
		if f.unread[at] || dynamicValue.MatchString(limit.Type) {
			continue
		}
		number := func(key string, value int) *node { return literal(strconv.Itoa(value), f.at(at+"."+key)).as(key) }
		fields := []*node{scope.as("type"), number("qps", limit.QPS), number("burst", limit.Burst)}
		if limit.CacheSize != 0 {
			fields = append(fields, number("cacheSize", limit.CacheSize))
		}
		limits = append(limits, mapping(fields...).inline().from(f.at(at)))
	}
	return list(limits...)
}

// systemCAs is furyctl's default ca_file, and what the API server trusts if it is given none.
const systemCAs = "/etc/ssl/certs/ca-certificates.crt"

func (f *furyctl) oidc(in furyOIDC, path string) *node {
	if in.IssuerURL == "" {
		if in != (furyOIDC{}) {
			f.dropf(f.at(path), "OIDC is not imported without an issuer_url")
		}
		return nil
	}
	var ca *node
	if in.CAFile != "" && in.CAFile != systemCAs {
		f.dropf(f.at(path+".ca_file"), "this file is not read")
		ca = blank("add the text of the certificate that the source names as ca_file")
	}
	prefix := func(text, path string) *node {
		if text == "" {
			f.dropIfPresent(path, `a prefix cannot be empty, so it is "oidc:"`)
		}
		return f.field(text, path)
	}
	return mapping(
		f.field(in.IssuerURL, path+".issuer_url").as("issuerURL"),
		cmp.Or(f.field(in.ClientID, path+".client_id"), blank("add the client's ID")).as("clientID"),
		ca.as("ca"),
		f.field(in.UsernameClaim, path+".username_claim").as("usernameClaim"),
		prefix(in.UsernamePrefix, path+".username_prefix").as("usernamePrefix"),
		f.field(in.GroupsClaim, path+".groups_claim").as("groupsClaim"),
		prefix(in.GroupPrefix, path+".group_prefix").as("groupsPrefix"),
	).from(f.at(path))
}

// cipherSuites leaves out what a rack file refuses, since furyctl takes any name.
func (f *furyctl) cipherSuites(names []string, path string) *node {
	if len(names) > 0 && !slices.Contains(names, componentconfig.RequiredCipherSuite) {
		f.dropf(f.at(path), "the API server does not start without %s, so Go's defaults are used", componentconfig.RequiredCipherSuite)
		return nil
	}
	secure := tls.CipherSuites()
	var suites []*node
	for _, given := range f.words(names, path) {
		// Kubernetes also takes Go's old names for ChaCha20, which lack the hash.
		i := slices.IndexFunc(secure, func(s *tls.CipherSuite) bool { return s.Name == given.text || s.Name == given.text+"_SHA256" })
		if i < 0 {
			f.dropf(given.at, "%q is not one of Go's secure cipher suites", given.text)
		} else {
			suites = append(suites, word(secure[i].Name, given.at))
		}
	}
	return list(suites...).from(f.at(path))
}

func (f *furyctl) proxyMode(fields map[string]any, path string) (mode *node) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if text, isText := fields[key].(string); key == "type" && isText {
			mode = f.field(text, path+".type")
		} else {
			f.dropf(f.at(path+"."+key), "only a type is imported; fields of KubeProxyConfiguration go under kubernetes.kubeProxy")
		}
	}
	return mode
}
