package bringup

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

// A netboot is what the templates of the baseline's install are told.
type netboot struct {
	URL, Release string
	Appliance    netip.Addr
	Machines     []rack.Machine

	// These are of one machine. Sysexts has the URL for each path.
	Name    string
	Sysexts map[string]string
}

// liveConfig runs the installer, whose text it takes in base64.
const liveConfig = `{"ignition": {"version": "3.4.0"},
"storage": {"files": [{"path": "/opt/install", "mode": 493, "contents": {"source": "data:;base64,%s"}}]},
"systemd": {"units": [{"name": "install.service", "enabled": true,
  "contents": "[Service]\nType=oneshot\nExecStart=/opt/install\n[Install]\nWantedBy=multi-user.target\n"}]}}`

// serveNetboot puts dnsmasq and a web server with static files in the daemon's place.
func serveNetboot(ctx context.Context, r *rack.Rack) error {
	web := netip.AddrPortFrom(sandbox.Appliance.Addr(), 9100)
	n := netboot{
		URL: "http://" + web.String(), Release: r.Upstreams.Flatcar + "/amd64-usr/" + standin.Version,
		Appliance: sandbox.Appliance.Addr(), Machines: r.Machines,
	}
	for _, m := range r.Machines {
		if err := n.writeFiles(ctx, r, m.Name); err != nil {
			return err
		}
	}
	loader, loaderErr := r.Loader("undionly.kpxe")
	site, err := r.Peer(ctx, "site", net.HardwareAddr{2, 0, 0, 0, 0, 2}, nil)
	if err := errors.Join(loaderErr, err, r.StopDaemon()); err != nil {
		return err
	}
	settings, err := render("dnsmasq", n)
	err = errors.Join(err, site.AddAddress(ctx, netip.MustParsePrefix("192.0.2.2/24")), site.WriteFile("/run/undionly.kpxe", string(loader)))
	if err == nil {
		_, err = site.Dnsmasq(ctx, settings)
	}
	return errors.Join(err, upstream.ServeDir(ctx, web, filepath.Join(filepath.Dir(r.File()), "web")))
}

// writeFiles gives the disk the config that Pilotlight would, so that both sides start from the same nodes. It has no agent.
func (n netboot) writeFiles(ctx context.Context, r *rack.Rack, name string) error {
	config, err := r.Standalone(ctx, "render", name, "-f", r.File())
	var parsed struct {
		Storage struct{ Links []struct{ Target string } }
	}
	if err := errors.Join(err, json.Unmarshal([]byte(config), &parsed)); err != nil {
		return err
	}
	n.Name, n.Sysexts = name, map[string]string{}
	for _, link := range parsed.Storage.Links {
		if path.Ext(link.Target) == ".raw" {
			n.Sysexts[link.Target] = r.Upstreams.Sysexts + "/" + path.Base(link.Target)
		}
	}
	script, scriptErr := render("ipxe", n)
	installer, err := render("install", n)
	err = errors.Join(scriptErr, err)
	for suffix, text := range map[string]string{
		".ipxe": script, ".ign": config, "-live.ign": fmt.Sprintf(liveConfig, base64.StdEncoding.EncodeToString([]byte(installer))),
	} {
		_, writeErr := r.WriteFile("web/"+name+suffix, text)
		err = errors.Join(err, writeErr)
	}
	return err
}

func render(name string, data any) (string, error) {
	var text strings.Builder
	err := bareScripts.ExecuteTemplate(&text, name, data)
	return text.String(), err
}
