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

type configList struct {
	CNIVersion string   `json:"cniVersion"`
	Name       string   `json:"name"`
	Plugins    []plugin `json:"plugins"`
}

type plugin struct {
	Type             string          `json:"type"`
	Bridge           string          `json:"bridge,omitempty"`
	MTU              int             `json:"mtu,omitempty"`
	IsDefaultGateway bool            `json:"isDefaultGateway,omitempty"`
	ForceAddress     bool            `json:"forceAddress,omitempty"`
	HairpinMode      bool            `json:"hairpinMode,omitempty"`
	IPAM             ipam            `json:"ipam,omitzero"`
	Capabilities     map[string]bool `json:"capabilities,omitempty"`
}

type ipam struct {
	Type   string           `json:"type"`
	Ranges [][]addressRange `json:"ranges"`
}

type addressRange struct {
	Subnet netip.Prefix `json:"subnet"`
}

func cniConfig(pods netip.Prefix, mtu int) configList {
	return configList{CNIVersion: "1.0.0", Name: "pilotlight", Plugins: []plugin{
		{
			Type:             "bridge",
			Bridge:           "cni0", // a name that Flatcar's networkd leaves alone
			MTU:              mtu,
			IsDefaultGateway: true,
			ForceAddress:     true, // a Node that registers anew may get another range
			HairpinMode:      true, // a pod can reach itself through a Service
			IPAM:             ipam{Type: "host-local", Ranges: [][]addressRange{{{Subnet: pods}}}},
		},
		{Type: "portmap", Capabilities: map[string]bool{"portMappings": true}},
	}}
}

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
	want, err := json.MarshalIndent(cniConfig(self.pods, mtu), "", "  ")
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
