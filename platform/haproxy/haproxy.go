// Package haproxy writes the load balancers' configuration.
package haproxy

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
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

// API returns the configuration for a port and the API servers, by their names.
func API(port uint16, servers map[string]netip.AddrPort) string {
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
