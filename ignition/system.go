package ignition

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	keyExchangePath = "/etc/ssh/sshd_config.d/10-pilotlight.conf"
	proxyPath       = "/etc/pilotlight/proxy.env"

	// firstWithDefaultKeyExchange is the Flatcar release that stopped pinning a classical list.
	firstWithDefaultKeyExchange = 4593
)

// keyExchange names the one post-quantum method that every supported sshd knows,
// since it will not start with a name that it does not. "^" keeps OpenSSH's own
// list, which has the newer methods wherever they exist.
func (c *config) keyExchange(os inventory.OS) {
	if os.Major() < firstWithDefaultKeyExchange {
		c.file(keyExchangePath, "KexAlgorithms ^sntrup761x25519-sha512@openssh.com\n")
	}
}

// Banner returns the text of [inventory.BannerPath] for a machine that is doing something.
func Banner(agent protocol.AgentConfig, doing string) string {
	plain := strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || r == '\\' { // agetty would act on a backslash.
			return ' '
		}
		return r
	}, doing)
	return fmt.Sprintf("Pilotlight: %s is %.300s\nStatus page: %s\n\n", agent.Machine, plain, cmp.Or(agent.StatusPage, "on the appliance"))
}

// SysctlFile returns the text of [inventory.SysctlPath].
func SysctlFile(sysctls map[string]string) string {
	var text strings.Builder
	text.WriteString("# Pilotlight rewrites this file from the rack file.\n")
	for name, value := range collect.InOrder(sysctls) {
		fmt.Fprintf(&text, "%s = %s\n", name, value)
	}
	return text.String()
}

// trust adds authorities to the machine's. Programs in Go read them as they are, and the unit links them for OpenSSL.
func (c *config) trust(authorities []string) {
	if len(authorities) == 0 {
		return
	}
	for _, certificate := range authorities {
		c.file(CertificateDir+"pilotlight-"+inventory.DigestOf(certificate)+".pem", certificate)
	}
	c.enable("pilotlight-trust.service",
		section("Unit", "Description", "Trust the rack's certificate authorities", "Before", "containerd.service docker.service"),
		section("Service", "Type", "oneshot", "RemainAfterExit", "yes", "ExecStart", "/usr/sbin/update-ca-certificates"),
		section("Install", "WantedBy", "multi-user.target"),
	)
}

// quoted escapes a value for both systemd's EnvironmentFile and a shell's ".".
var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

// proxy keeps the settings out of unit files, which anyone may read, since a URL can hold a password.
func (c *config) proxy(proxy inventory.Proxy) {
	if proxy.HTTPS == "" {
		return
	}
	var text strings.Builder
	for _, pair := range [][2]string{{"HTTP_PROXY", proxy.HTTP}, {"HTTPS_PROXY", proxy.HTTPS},
		{"NO_PROXY", strings.Join(proxy.NoProxy, ",")}} {
		fmt.Fprintf(&text, "%s=\"%s\"\n%s=\"%[2]s\"\n", pair[0], quoted.Replace(pair[1]), strings.ToLower(pair[0]))
	}
	c.resource(proxyPath, 0o600, inline(text.String()))
	for _, name := range []string{"containerd.service", "docker.service"} {
		c.dropIn(name, "21-pilotlight-proxy.conf", section("Service", "EnvironmentFile", proxyPath))
	}
}
