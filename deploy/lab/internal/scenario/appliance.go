package scenario

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// appliance proves deploy/appliance.bu and the tarball. The lab's own daemon
// only plays the hypervisor's install medium, and the site's DHCP server.
var appliance = Scenario{
	Name: "appliance",
	Plan: packagedPlan,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		p := newPackaged(r)
		return append([]Step{
			{"a machine is installed by hand, with the appliance's config", func() error {
				config, configErr := p.applianceConfig(ctx)
				image, imageErr := r.StoredImage()
				if err := errors.Join(configErr, imageErr, command.Run(ctx, "mkfs.ext4", "-q", p.host.Disk()), r.AwaitAssets(ctx)); err != nil {
					return err
				}
				r.PowerOn(ctx, p.host)
				if err := r.Await(ctx, 3*time.Minute, rack.Phase("waiting"), p.host); err != nil {
					return err
				}
				imageURL, imageErr := share(ctx, 9101, filepath.Dir(image))
				p.host.DiskFirst = true
				return errors.Join(imageErr, succeeds(p.run(ctx, fmt.Sprintf(`%s >config.ign
					curl -fsS -o image.bz2 %s/%s
					flatcar-install -d /dev/vda -f image.bz2 -i config.ign
					systemd-run --on-active=1 systemctl reboot`, printing(config), imageURL, filepath.Base(image)))))
			}},
			{"its first boot unpacks the tarball and starts the service", func() error {
				return errors.Join(p.await(ctx, 3*time.Minute, "active", "systemctl is-active pilotlight"), r.StopDaemon())
			}},
			{"given iPXE, which it cannot download here, it restarts", func() error {
				loaders, _ := r.Supplied()
				url, err := share(ctx, 9102, loaders)
				return errors.Join(err, p.writeRackFile(ctx), succeeds(p.run(ctx, `mkdir /opt/ipxe
					curl -fsS -o '/opt/ipxe/#1' '`+url+`/{undionly.kpxe,snponly.efi,ipxe.efi}'
					sed -i 's|--interface|--ipxe-dir /opt/ipxe &|' /etc/default/pilotlight
					systemctl restart pilotlight`)))
			}},
		}, p.provisions(ctx)...)
	},
}

// applianceConfig changes what deploy/appliance.bu marks, and translates it.
func (p packaged) applianceConfig(ctx context.Context) (string, error) {
	deploy, dist := filepath.Join(p.r.Checkout, "deploy"), filepath.Join(p.r.Checkout, "dist")
	name, err := p.artefact("*_linux_amd64.tar.gz")
	if err != nil {
		return "", err
	}
	url, shareErr := share(ctx, 9100, dist)
	tarball, tarballErr := os.ReadFile(filepath.Join(dist, name))
	source, err := os.ReadFile(filepath.Join(deploy, "appliance.bu"))
	if err := errors.Join(shareErr, tarballErr, err); err != nil {
		return "", err
	}
	path, err := p.r.WriteFile("appliance.bu", strings.NewReplacer(
		regexp.MustCompile("ssh-ed25519 .*").FindString(string(source)), p.r.Key.Public(),
		"http://files.example.com/pilotlight.tar.gz", url+"/"+name,
		strings.Repeat("0", 64), fmt.Sprintf("%x", sha256.Sum256(tarball)),
		"eth1", "eth0",
		sandbox.Appliance.String(), p.host.Address.String()+"/24",
	).Replace(string(source)))
	if err != nil {
		return "", err
	}
	return p.r.Standalone(ctx, "translate", path, "-d", deploy, "--strict")
}
