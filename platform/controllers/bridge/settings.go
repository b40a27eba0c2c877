package bridge

import (
	"errors"
	"fmt"
	"net/netip"
)

// Settings describes the node that the controller runs on.
type Settings struct {
	Node      string         // the name of its Node
	PodCIDR   netip.Prefix   // the whole cluster's pod range
	Health    netip.AddrPort // where /readyz is served
	ConfigDir string         // where the container runtime looks for networks
	PluginDir string         // where it looks for CNI plugins
}

// SettingsFromEnv reads the environment that the bridge chart sets.
func SettingsFromEnv(getenv func(string) string) (Settings, error) {
	s := Settings{Node: getenv("PILOTLIGHT_NODE"), ConfigDir: "/etc/cni/net.d", PluginDir: "/opt/cni/bin"}
	if s.Node == "" {
		return Settings{}, errors.New("PILOTLIGHT_NODE is not set")
	}
	var err error
	if s.PodCIDR, err = netip.ParsePrefix(getenv("PILOTLIGHT_POD_CIDR")); err != nil {
		return Settings{}, fmt.Errorf("PILOTLIGHT_POD_CIDR: %w", err)
	}
	if !s.PodCIDR.Addr().Is4() {
		return Settings{}, fmt.Errorf("PILOTLIGHT_POD_CIDR: the bridge network is IPv4 only, and %s is not", s.PodCIDR)
	}
	if s.Health, err = netip.ParseAddrPort(getenv("PILOTLIGHT_HEALTH_ADDRESS")); err != nil {
		return Settings{}, fmt.Errorf("PILOTLIGHT_HEALTH_ADDRESS: %w", err)
	}
	return s, nil
}
