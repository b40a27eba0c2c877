package bridge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/vishvananda/netlink"
)

const configName = "10-pilotlight-bridge.conflist"

// neededPlugins includes loopback, which containerd runs for every pod by itself.
var neededPlugins = []string{"bridge", "host-local", "portmap", "loopback"}

// cniConfig takes the MTU and the node's pod range. Flatcar's networkd leaves the name cni0 alone. forceAddress is for a
// Node that registers anew, and may get another range. hairpinMode lets a pod reach itself through a Service.
const cniConfig = `{"cniVersion": "1.0.0", "name": "pilotlight", "plugins": [
	{
		"type": "bridge",
		"bridge": "cni0",
		"mtu": %d,
		"isDefaultGateway": true,
		"forceAddress": true,
		"hairpinMode": true,
		"ipam": {"type": "host-local", "ranges": [[{"subnet": %q}]]}
	},
	{"type": "portmap", "capabilities": {"portMappings": true}}
]}`

// syncCNIConfig tells the container runtime how to connect pods. The runtime
// calls the network ready as soon as the file exists, so it is held back until
// the plugins do.
func syncCNIConfig(self member, s Settings, log *slog.Logger) error {
	for _, name := range neededPlugins {
		// Lstat, because a link's target may be outside what the container sees.
		if _, err := os.Lstat(filepath.Join(s.PluginDir, name)); err != nil {
			return fmt.Errorf("the node lacks the CNI plugin %s: %w", name, err)
		}
	}
	mtu, err := linkMTU(self.address)
	if err != nil {
		return err
	}
	want, err := json.MarshalIndent(json.RawMessage(fmt.Sprintf(cniConfig, mtu, self.pods)), "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(s.ConfigDir, configName)
	if have, err := os.ReadFile(path); err == nil && bytes.Equal(have, want) {
		return nil
	}
	if err := renameio.WriteFile(path, want, 0o644, renameio.WithTempDir(s.ConfigDir)); err != nil {
		return fmt.Errorf("write the CNI config: %w", err)
	}
	log.Info("wrote the CNI config", "path", path, "pods", self.pods.String(), "mtu", mtu)
	return nil
}

// linkMTU returns the MTU of the link that has the address. Pods can use all of
// it, since nothing is encapsulated.
func linkMTU(address netip.Addr) (int, error) {
	assigned, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil {
		return 0, fmt.Errorf("list addresses: %w", err)
	}
	for _, a := range assigned {
		if !a.IP.Equal(address.AsSlice()) {
			continue
		}
		link, err := netlink.LinkByIndex(a.LinkIndex)
		if err != nil {
			return 0, fmt.Errorf("find the link of %s: %w", address, err)
		}
		return link.Attrs().MTU, nil
	}
	return 0, fmt.Errorf("no link has the node's InternalIP %s", address)
}
