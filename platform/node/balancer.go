package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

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

// Balance brings the machine's HAProxy and keepalived in line with the step.
func (h Host) Balance(ctx context.Context, step protocol.ConfigureStep) error {
	haproxyErr := h.serveHAProxy(ctx, step)
	var config string
	if step.VRRP.Virtual.IsValid() {
		own := Addresses()
		i := slices.IndexFunc(own, func(a Address) bool { return a.IP == step.VRRP.Self })
		if i < 0 {
			return errors.Join(haproxyErr, fmt.Errorf("cannot place the virtual address: no interface has %s", step.VRRP.Self))
		}
		config = keepalived(step.VRRP, own[i].Interface.Name)
	}
	return errors.Join(haproxyErr,
		h.Serve(ctx, inventory.KeepalivedUnit, inventory.KeepalivedConfigPath, config, func(string) error { return nil }))
}

// serveHAProxy keeps a fault in the user's sections from taking the API with it.
func (h Host) serveHAProxy(ctx context.Context, step protocol.ConfigureStep) error {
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
