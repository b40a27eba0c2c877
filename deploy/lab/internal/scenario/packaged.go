package scenario

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

// A packaged appliance is a machine that runs the daemon from `make package`,
// under systemd, in place of the lab's own. It is the first of its rack.
type packaged struct {
	r          *rack.Rack
	host, solo rack.Machine
}

var packagedPlan = rack.Plan{{Name: "appliance"}, {Name: "solo", Roles: []string{controlPlane, worker}}}

func newPackaged(r *rack.Rack) packaged { return packaged{r, r.Machines[0], r.Machines[1]} }

// share serves a directory on the LAN, and returns its URL.
func share(ctx context.Context, port uint16, dir string) (string, error) {
	address := netip.AddrPortFrom(sandbox.Appliance.Addr(), port)
	return "http://" + address.String(), upstream.ServeDir(ctx, address, dir)
}

// artefact returns the name of the one file in dist/ that matches.
func (p packaged) artefact(pattern string) (string, error) {
	found, _ := filepath.Glob(filepath.Join(p.r.Checkout, "dist", pattern)) // the patterns are well-formed
	if len(found) != 1 {
		return "", fmt.Errorf("%s/dist has %d of %s; run `make package`", p.r.Checkout, len(found), pattern)
	}
	return filepath.Base(found[0]), nil
}

// run runs a script as root, in core's home. An error has the end of the service's log.
func (p packaged) run(ctx context.Context, script string) (string, error) {
	output, err := p.r.SSH(ctx, p.host, `sudo env PATH=/opt/bin:/usr/sbin:/usr/bin bash -e -o pipefail -c "$(`+printing(script)+`)"`)
	if err != nil {
		log, _ := p.r.SSH(ctx, p.host, "sudo journalctl --lines=30 --unit='pilotlight*'")
		_, said, _ := strings.Cut(err.Error(), `)": `)
		return "", fmt.Errorf("%s: %s\n%s", script, said, log)
	}
	return output, nil
}

// printing returns a command that prints text, whatever quotes that has.
func printing(text string) string {
	return "echo " + base64.StdEncoding.EncodeToString([]byte(text)) + " | base64 -d"
}

func (p packaged) await(ctx context.Context, limit time.Duration, want, script string) error {
	return rack.Eventually(ctx, limit, func(ctx context.Context) error { return prints(want)(p.run(ctx, script)) })
}

// writeRackFile hands over the lab's, without the appliance itself.
func (p packaged) writeRackFile(ctx context.Context) error {
	if err := p.r.Unlist(p.host); err != nil {
		return err
	}
	text, err := p.r.Edited(rack.SetEndpoint(p.solo.Address.String()),
		rack.Edit{Old: fmt.Sprintf("dns: [%s]", sandbox.Appliance.Addr()), New: fmt.Sprintf("dns: [%s]", p.host.Address)})
	if err != nil {
		return err
	}
	return succeeds(p.run(ctx, printing(text)+" >rack.yaml"))
}

const mainPID = "$(systemctl show --property=MainPID --value pilotlight)"

// provisions is for a service that has been started.
func (p packaged) provisions(ctx context.Context) []Step {
	return []Step{
		{"it runs without root, on two capabilities and under a system call filter", func() error {
			return prints("pilotlight CapEff: 0000000000002400 CapBnd: 0000000000002400 NoNewPrivs: 1 Seccomp: 2")(p.run(ctx,
				`pid=`+mainPID+`; echo $(ps -o user:20= $pid) $(grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/$pid/status)`))
		}},
		{"after `apply`, `wait` sees a bare machine get to Ready, and the kubeconfig works", func() error {
			if err := succeeds(p.run(ctx, "pilotlight apply -f rack.yaml")); err != nil {
				return err
			}
			p.r.PowerOn(ctx, p.solo)
			kubeconfig, err := p.run(ctx, "pilotlight wait --timeout=10m >wait.log 2>&1 || { cat wait.log; false; }; pilotlight kubeconfig")
			if err != nil {
				return err
			}
			if _, err := p.r.WriteFile("kubeconfig", kubeconfig); err != nil {
				return err
			}
			return prints("True")(p.r.Kubectl(ctx, "get", "node", p.solo.Name, readyCondition))
		}},
		{"it has both architectures' agents, has lacked no right, and has fed the watchdog throughout", func() error {
			return errors.Join(
				prints("2")(p.run(ctx, `for f in $(dirname $(realpath $(which pilotlight)))/*; do ls /var/lib/pilotlight/assets/sha256/$(sha256sum <$f | cut -c-64); done | wc -l`)),
				prints("")(p.run(ctx, "journalctl --unit=pilotlight | grep -iE 'cannot serve as|CAP_|not permitted|permission denied|read-only file' || true")),
				prints("0")(p.run(ctx, "systemctl show --property=NRestarts --value pilotlight")),
			)
		}},
	}
}
