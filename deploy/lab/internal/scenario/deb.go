package scenario

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// deb follows the manual's first rack on Debian, from the package's install to its purge.
var deb = Scenario{
	Name: "deb",
	Plan: packagedPlan,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		p := newPackaged(r)
		const soloIsReady = "pilotlight wait --timeout=2m solo"
		return slices.Concat([]Step{
			{"on Debian, the package matches its checksum, installs, and starts nothing", func() error {
				name, nameErr := p.artefact("*_amd64.deb")
				url, err := share(ctx, 9100, filepath.Join(r.Checkout, "dist"))
				if err := errors.Join(nameErr, err, r.StopDaemon(), r.InstallDebian(ctx, p.host)); err != nil {
					return err
				}
				r.PowerOn(ctx, p.host)
				if err := p.await(ctx, time.Minute, "", "true"); err != nil {
					return err
				}
				return errors.Join(
					succeeds(p.run(ctx, fmt.Sprintf("curl -fsS -O %[1]s/SHA256SUMS -O %[1]s/%[2]s; sha256sum --check --ignore-missing SHA256SUMS; dpkg --install %[2]s", url, name))),
					prints("inactive")(p.run(ctx, "systemctl is-active pilotlight || true")),
				)
			}},
			{"`init` leads on to the service", func() error {
				return succeeds(p.run(ctx, "pilotlight init --interface eth0 -f starter.yaml | grep 'systemctl enable --now pilotlight'"))
			}},
			{"`doctor` passes, and the service answers as soon as systemctl returns", func() error {
				if err := p.writeRackFile(ctx); err != nil {
					return err
				}
				return succeeds(p.run(ctx, `pilotlight doctor --interface eth0 --rack rack.yaml
					echo 'PILOTLIGHT_FLAGS="--interface eth0"' >>/etc/default/pilotlight
					systemctl enable --now pilotlight
					curl -fsS http://127.0.0.1:7070/healthz`))
			}},
		}, p.provisions(ctx), []Step{
			{"installing the package again restarts the daemon, with its flags", func() error {
				return succeeds(p.run(ctx, "before="+mainPID+"; dpkg --install *.deb; [[ $before != "+mainPID+" ]]; "+soloIsReady+"; ss -lun | grep :67"))
			}},
			{"it does not where policy-rc.d forbids that", func() error {
				return succeeds(p.run(ctx, `printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
					before=`+mainPID+`; dpkg --install *.deb; rm /usr/sbin/policy-rc.d; [[ $before == `+mainPID+` ]]`))
			}},
			{"a backup that root restores is the service's to read, in its own directory or a new one", func() error {
				return succeeds(p.run(ctx, `export PILOTLIGHT_PASSPHRASE='a passphrase for the lab'
					pilotlight backup -o rack.backup
					systemctl stop pilotlight
					find /var/lib/pilotlight -mindepth 1 -delete
					pilotlight restore rack.backup
					systemctl start pilotlight
					`+soloIsReady+`
					systemctl stop pilotlight
					mv /var/lib/pilotlight /var/lib/pilotlight.old
					pilotlight restore rack.backup
					systemctl start pilotlight
					`+soloIsReady))
			}},
			{"root may not run a daemon on the service's directory", func() error {
				return failsWith("belongs to the service")(p.run(ctx, "pilotlight serve"))
			}},
			{"the watchdog replaces a daemon that hangs", func() error {
				if err := succeeds(p.run(ctx, "kill -STOP "+mainPID)); err != nil {
					return err
				}
				return p.await(ctx, 2*time.Minute, "", "journalctl --unit=pilotlight | grep 'Watchdog timeout' >/dev/null; curl -fsS --max-time 1 -o /dev/null http://127.0.0.1:7070/healthz")
			}},
			{"a purge stops it, and keeps the cluster's keys", func() error {
				return succeeds(p.run(ctx, "dpkg --purge pilotlight; [[ -z $(pgrep pilotlight) && ! -e /usr/lib/pilotlight && -z $(find /etc/systemd -name 'pilotlight*') && -s /var/lib/pilotlight/keys/cluster.json ]]"))
			}},
		})
	},
}
