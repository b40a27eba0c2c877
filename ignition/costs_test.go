package ignition

import (
	"maps"
	"slices"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestEachPartOfASnippetHasItsCost(t *testing.T) {
	file := func(path string) string { return `"storage": {"files": [{"path": "` + path + `"}]}` }
	unit := func(name string) string {
		return `"systemd": {"units": [{"name": "` + name + `", "contents": "[Unit]\nConditionPathExists=/etc/site.env"}]}`
	}
	for section, want := range map[string]inventory.Cost{
		file("/etc/motd"):                                   inventory.CostNone,
		`"passwd": {"users": [{"name": "alice"}]}`:          inventory.CostNone,
		file("/etc/containerd/certs.d/a/hosts.toml"):        inventory.CostNone,
		file("/etc/containerd/config.toml"):                 inventory.CostRestart,
		file("/etc/systemd/system/a.service.d/10-a.conf"):   inventory.CostRestart,
		file("/etc/site.env") + ", " + unit("site.service"): inventory.CostRestart,
		file("/etc/site.env") + ", " + unit("srv.mount"):    inventory.CostReboot,
		unit("pilotlight-agent.service"):                    inventory.CostReboot,
		file("/etc/modprobe.d/a.conf"):                      inventory.CostReboot,
		file("/etc/systemd/network/a.netdev"):               inventory.CostReboot,
		`"kernelArguments": {"shouldExist": ["quiet"]}`:     inventory.CostReboot,
		`"storage": {"disks": [{"device": "/dev/sdb"}]}`:    inventory.CostReinstall,

		`"storage": {"files": [{"path": "/a", "contents": {"source": "tftp://192.0.2.1/a"}}]}`: inventory.CostReinstall,
	} {
		config, _, err := v3_4.Parse([]byte(`{"ignition": {"version": "3.4.0"}, ` + section + `}`))
		if got := slices.Collect(maps.Keys(partsOf(config))); err != nil || !slices.Equal(got, []inventory.Cost{want}) {
			t.Errorf("%s: got %q and %v, want %q", section, got, err, want)
		}
	}
}
