package ignition

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestEachRoleGetsItsOwnSysextsAndUnits(t *testing.T) {
	for roles, want := range map[string]string{
		"worker":         "[kubernetes] [pilotlight-agent containerd]",
		"control-plane":  "[keepalived kubernetes] [pilotlight-agent containerd keepalived pilotlight-keepalived]",
		"etcd":           "[] [pilotlight-agent pilotlight-etcd]",
		"[etcd, worker]": "[kubernetes] [pilotlight-agent containerd pilotlight-etcd]",

		"[load-balancer, control-plane]": "[haproxy keepalived kubernetes] [pilotlight-agent containerd keepalived pilotlight-keepalived " +
			"pilotlight-haproxy]",
	} {
		n := nodeWith(t, "roles: "+roles)
		var units []string
		for _, u := range parser(t)(Disk(n)).Systemd.Units {
			units = append(units, strings.TrimSuffix(u.Name, ".service"))
		}
		if got := fmt.Sprint(slices.Sorted(maps.Keys(n.Rack.SysextsOf(n.Machine))), units); got != want {
			t.Errorf("%s: got %s", roles, got)
		}
	}
}

func TestRegistries(t *testing.T) {
	files := parser(t)(Disk(nodeWith(t, `containerd:
  registries:
    registry.k8s.io: {mirrors: 'https://mirror.example.com/a"b'}
    private.example.com: {username: me, password: '"]', insecure: true}`))).files
	const pulls = ` capabilities = ["pull", "resolve"] `
	const appliance = `[host."https://192.0.2.1:8443"]` + pulls + `ca = "/etc/pilotlight/ca.crt" client = [["/var/lib/pilotlight/agent.crt", "/var/lib/pilotlight/agent.key"]]`
	for name, want := range map[string]string{
		"registry.k8s.io":     appliance + ` [host."https://mirror.example.com/a%22b"]` + pulls + "skip_verify = false",
		"private.example.com": `skip_verify = true ` + appliance,
		"_default":            appliance,
	} {
		if got := strings.Join(strings.Fields(files[inventory.RegistriesDir+"/"+name+"/hosts.toml"]), " "); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, want)
		}
	}
	if config := files[containerdConfigPath]; !strings.HasSuffix(config, "configs.\"private.example.com\".auth]\n  auth = \"bWU6Il0=\"\n") {
		t.Errorf("got %s", config)
	}
}
