package ignition

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// anyRegistry is the directory that containerd reads for a registry without one of its own.
const anyRegistry = "_default"

// The options of the appliance's table. The certificate shows that the machine is enrolled, which its pods cannot.
const (
	applianceCA       = `ca = "` + inventory.ApplianceCAPath + `"`
	clientCertificate = `client = [["` + inventory.AgentCertificatePath + `", "` + inventory.AgentKeyPath + `"]]`
)

// registries has containerd try the appliance, then the user's mirrors, and then
// the registry itself, so that pulls go on while the appliance is off.
func (c *config) registries(n Node) {
	c.file(inventory.ApplianceCAPath, n.Agent.CA)
	given := n.Rack.SettingsOf(n.Machine).Containerd.Registries
	names := slices.AppendSeq([]string{anyRegistry}, maps.Keys(given))
	for _, name := range collect.Sorted(names) {
		var hosts strings.Builder
		registry := given[name]
		if registry.Insecure {
			hosts.WriteString("skip_verify = true\n")
		}
		// A table that is there twice would make the whole file unreadable.
		written := map[string]bool{}
		host := func(url string, options ...string) {
			if !written[url] {
				hosts.WriteString(hostTable(url, options...))
			}
			written[url] = true
		}
		host("https://"+n.Agent.Appliance.String(), applianceCA, clientCertificate)
		for _, mirror := range registry.Mirrors {
			// As a URL it is ASCII, which Go and TOML quote alike.
			if u, err := url.Parse(mirror); err == nil {
				host(u.String(), mirrorOptions(u, registry.Insecure || given[u.Host].Insecure)...)
			}
		}
		c.file(path.Join(inventory.RegistriesDir, name, "hosts.toml"), hosts.String())
	}
}

func hostTable(url string, options ...string) string {
	lines := append([]string{fmt.Sprintf("[host.%q]", url), `capabilities = ["pull", "resolve"]`}, options...)
	return strings.Join(lines, "\n  ") + "\n"
}

// WithClientCertificate adds the agent's certificate to a hosts.toml whose table for the appliance
// lacks only that. It leaves an edited table alone, since a key that is there twice spoils the file.
func WithClientCertificate(hosts string, appliance netip.AddrPort) string {
	base := "https://" + appliance.String()
	before, after, found := strings.Cut(hosts, hostTable(base, applianceCA))
	if rest := strings.TrimSpace(after); !found || rest != "" && !strings.HasPrefix(rest, "[") {
		return hosts
	}
	return before + hostTable(base, applianceCA, clientCertificate) + after
}

// WithoutClientCertificate undoes [WithClientCertificate].
func WithoutClientCertificate(hosts string) string {
	return strings.Replace(hosts, "\n  "+clientCertificate, "", 1)
}

func mirrorOptions(mirror *url.URL, insecure bool) (options []string) {
	// With any setting for TLS, containerd tries HTTPS first on a plain mirror too.
	if mirror.Scheme == "https" || insecure {
		options = append(options, fmt.Sprint("skip_verify = ", insecure))
	}
	// containerd adds /v2 to a path that does not end in it. Harbor's and ECR's have it further up.
	if strings.Contains(path.Clean(mirror.Path), "/v2/") {
		options = append(options, "override_path = true")
	}
	return options
}

// logins returns the part of containerd's config that has them, in base64, in which any password is plain text.
func logins(n Node) string {
	var text strings.Builder
	for name, r := range collect.InOrder(n.Rack.SettingsOf(n.Machine).Containerd.Registries) {
		if r.Username != "" {
			if name == "docker.io" {
				name = "registry-1.docker.io" // containerd looks a login up by the host that it calls.
			}
			fmt.Fprintf(&text, "\n[plugins.\"io.containerd.grpc.v1.cri\".registry.configs.%q.auth]\n  auth = %q\n",
				name, base64.StdEncoding.EncodeToString([]byte(r.Username+":"+r.Password)))
		}
	}
	return text.String()
}
