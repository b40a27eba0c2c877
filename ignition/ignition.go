// Package ignition turns a machine's description into a valid Ignition config.
// It uses no network and no database, and adds no secret of ours to any config.
package ignition

import (
	"encoding/json"
	"errors"
	"net/netip"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	loginUser = "core"
	agentUnit = "pilotlight-agent.service"
)

// Node is everything that decides a machine's configs.
type Node struct {
	Rack    *inventory.Rack
	Machine inventory.Machine
	Agent   protocol.AgentConfig

	// The rest matters to [Disk] only.

	// Address becomes static on the NIC with BootMAC. Under another DHCP server
	// it may be zero, and that NIC then keeps to DHCP.
	Address netip.Addr
	BootMAC inventory.MAC
	// Disk is the one that is installed to, if that is known.
	Disk inventory.Disk
	// Sysexts are those that the agent stages on the disk.
	Sysexts []inventory.Sysext
}

// Live returns the config for a boot into RAM, which fetches the agent from
// agentURL and starts it. It must never set kernel arguments: Ignition would
// write those to whatever Flatcar it finds on a disk.
func Live(n Node, agentURL string, agent inventory.Asset) ([]byte, error) {
	c := common(n)
	verification := types.Verification{Hash: new("sha256-" + agent.SHA256)}
	c.resource(inventory.AgentPath, 0o755, types.Resource{Source: &agentURL, Verification: verification})
	return c.encode()
}

// Disk returns the config for the installed system: the user's snippets, with
// ours laid over them. Only a snippet can name anything remote, which [Embed] then takes in.
func Disk(n Node) ([]byte, error) {
	c := own(n)
	c.network(n)
	c.switchFlatcarSysexts(n.Sysexts)
	snippets, err := snippetsOf(n.Rack, n.Machine)
	// Only now is it known by which names the disk goes.
	c.fail(errors.Join(err, reservationOf(n).check(snippets)))
	c.Config = v3_4.Merge(snippets, c.Config)
	return c.encode()
}

// own is what we put on a disk, but for the network.
func own(n Node) *config {
	settings := n.Rack.SettingsOf(n.Machine)
	n.Agent.SSHKeys = settings.SSH.AuthorizedKeys
	c := common(n)
	c.linkSysexts(n.Sysexts)
	c.duties(n)
	c.file(inventory.SysctlPath, SysctlFile(settings.Sysctls))
	c.proxy(n.Rack.ProxyOf(n.Machine))
	c.trust(n.Rack.TrustedCAs)
	return c
}

func common(n Node) *config {
	c := newConfig()
	c.file("/etc/hostname", n.Rack.HostnameOf(n.Machine)+"\n")
	c.authorize(loginUser, n.Rack.SettingsOf(n.Machine).SSH.AuthorizedKeys)
	c.keyExchange(n.Rack.OS)
	c.file(inventory.BannerPath, Banner(n.Agent, "starting"))

	// Left alone, Flatcar updates and reboots with no regard for the cluster.
	// Masking update-engine instead would keep it from marking a boot as good.
	c.file("/etc/flatcar/update.conf", "SERVER=disabled\nREBOOT_STRATEGY=off\n")

	settings, err := json.MarshalIndent(n.Agent, "", "  ")
	c.fail(err)
	c.file(inventory.AgentConfigPath, string(settings)+"\n")
	c.enable(agentUnit,
		// The agent waits for the appliance itself. network-online.target would
		// add two minutes wherever a port has no cable.
		section("Unit",
			"Description", "Pilotlight agent",
			"After", "network.target",
			"StartLimitIntervalSec", "0"),
		section("Service",
			"ExecStart", inventory.AgentPath+" agent",
			"Restart", "always",
			"RestartSec", "5",
			"StandardOutput", "journal+console"),
		section("Install", "WantedBy", "multi-user.target"),
	)
	return c
}

// DiskConfigPath is where the install leaves the config, snippets and logins included. The first boot reads it, and the agent keeps it current.
const DiskConfigPath = "/oem/config.ign"

// LoginFiles lists the files into which a config puts the proxy's and the registries' logins.
func LoginFiles() []string { return []string{proxyPath, containerdConfigPath} }
