// Package balancer configures what stands in front of the API servers: HAProxy,
// and keepalived for the virtual address.
package balancer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/host"
)

// A watch or an exec may be silent for hours, so it is keep-alives that end a
// dead connection. The checks verify no certificate: clients do that, end to end.
const haproxyConfig = `global
  log stdout format short daemon notice
  uid 65534
  gid 65534
  maxconn 8000

defaults
  log global
  mode tcp
  option tcpka
  option redispatch 1
  retries 3
  timeout connect 1s
  timeout check 3s
  timeout client 24h
  timeout server 24h
  timeout client-fin 30s
  timeout server-fin 30s

listen kubernetes-api
  bind :%d
  balance leastconn
  option httpchk GET /readyz
  http-check expect status 200
  default-server check check-ssl verify none inter 1s fall 3 rise 1 on-marked-down shutdown-sessions
%s
`

// HAProxy returns the configuration for a port and the API servers, by their names.
func HAProxy(port uint16, servers map[string]netip.AddrPort) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		fmt.Fprintf(&lines, "  server %s %s\n", name, servers[name])
	}
	return fmt.Sprintf(haproxyConfig, port, &lines)
}

// The ports are the NodePorts that the platform chart gives the ingress.
const ingressSection = `
listen ingress-%[1]d
  bind :%[1]d
  maxconn 3000
  timeout client 1h
  timeout server 1h
  default-server send-proxy check inter 5s fall 2 rise 1
`

// Ingress returns the sections that forward ports 80 and 443 to the Nodes, with a PROXY
// header. Their limits keep the public from taking the connections that the API needs.
func Ingress(nodes map[string]netip.Addr) string {
	var text strings.Builder
	for _, port := range []uint16{80, 443} {
		fmt.Fprintf(&text, ingressSection, port)
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			fmt.Fprintf(&text, "  server %s %s\n", name, netip.AddrPortFrom(nodes[name], 30000+port))
		}
	}
	return text.String()
}

// All holders are equal, but for the check's weight. So someone always has the
// address, even before there is an API; it moves to a holder that answers; and
// one that comes back does not take it away again.
const keepalivedConfig = `global_defs {
  script_user root
  enable_script_security
  vrrp_garp_master_refresh 30
}

vrrp_script readyz {
  script "/usr/bin/curl --silent --fail --insecure --max-time 2 --output /dev/null https://127.0.0.1:%d/readyz"
  interval 2
  timeout 3
  fall 2
  rise 1
  weight 50
  init_fail
}

vrrp_instance kubernetes_api {
  state BACKUP
  interface %s
  virtual_router_id %d
  priority 100
  advert_int 1
  authentication {
    auth_type PASS
    auth_pass %s
  }
%s  virtual_ipaddress {
    %s/32
  }
  track_script {
    readyz
  }
}
`

// keepalived speaks by unicast, which any switch passes. With no peer it needs to reach nobody.
func keepalived(v protocol.VRRP, iface string) string {
	var peers strings.Builder
	if len(v.Peers) > 0 {
		fmt.Fprintf(&peers, "  unicast_src_ip %s\n  unicast_peer {\n", v.Self)
		for _, peer := range v.Peers {
			fmt.Fprintf(&peers, "    %s\n", peer)
		}
		peers.WriteString("  }\n")
	}
	routerID := max(v.Virtual.As4()[3], 1)
	return fmt.Sprintf(keepalivedConfig, v.Port, iface, routerID, v.Secret, &peers, v.Virtual)
}

// Configure brings the machine's HAProxy and keepalived in line with the step.
func Configure(ctx context.Context, h host.Host, step protocol.ConfigureStep) error {
	haproxyErr := serveHAProxy(ctx, h, step)
	var config string
	if step.VRRP.Virtual.IsValid() {
		iface, err := interfaceWith(step.VRRP.Self)
		if err != nil {
			return errors.Join(haproxyErr, err)
		}
		config = keepalived(step.VRRP, iface)
	}
	return errors.Join(haproxyErr, h.Serve(ctx, inventory.KeepalivedUnit, inventory.KeepalivedConfigPath, config, func(string) error { return nil }))
}

// serveHAProxy keeps a fault in the user's sections from taking the API with it.
func serveHAProxy(ctx context.Context, h host.Host, step protocol.ConfigureStep) error {
	var rejection error
	serve := func(config string) error {
		return h.Serve(ctx, inventory.HAProxyUnit, inventory.HAProxyConfigPath, config, func(path string) error {
			_, rejection = h.Run(ctx, "haproxy", "-c", "-f", path)
			return rejection
		})
	}
	if step.HAProxySections == "" {
		return serve(step.HAProxy)
	}
	err := serve(step.HAProxy + step.HAProxySections + "\n")
	if rejection != nil {
		return errors.Join(fmt.Errorf("kubernetes.balancer.haproxy is left out: %w", err), serve(step.HAProxy))
	}
	return err
}

func interfaceWith(addr netip.Addr) (string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	for _, iface := range interfaces {
		addrs, _ := iface.Addrs()
		if slices.ContainsFunc(addrs, func(a net.Addr) bool { return strings.HasPrefix(a.String(), addr.String()+"/") }) {
			return iface.Name, nil
		}
	}
	return "", fmt.Errorf("no interface has %s, beside which the virtual address goes", addr)
}
