package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// scan proves that a rack gets from its BMCs' addresses to Ready in three commands, with no value typed for any machine.
var scan = Scenario{
	Name: "scan",
	// Only the hardware counts: the lab's own rack file is thrown away.
	Plan: rack.Plan{
		{Name: "node01", Roles: []string{controlPlane}}, {Name: "node02", Roles: []string{controlPlane}},
		{Name: "node03", Roles: []string{controlPlane}}, {Name: "node04", Roles: []string{worker}},
	},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		passwordFile := filepath.Join(filepath.Dir(r.File()), rack.BMCPasswordFile)
		command := []string{"scan", "--username", "admin", "--password-file", passwordFile, "--into", r.File(), "--yes"}
		var site siteSettings
		return []Step{
			{"`init` writes a rack file, and an empty daemon starts on it", func() (err error) {
				if site, err = readSiteSettings(r); err != nil {
					return err
				}
				return inOrder(
					r.StopDaemon, r.LoseData,
					func() error { return os.Remove(r.File()) },
					func() error {
						return succeeds(r.Standalone(ctx, "init", "--interface", sandbox.Bridge, "--dhcp", "server", "-f", r.File()))
					},
					func() error { return r.Edit(site.mirrors) },
					func() error { return r.StartDaemon(ctx) })
			}},
			{"`scan` adds a line for each machine, and a second scan changes nothing", func() error {
				servers, err := r.ServeBMCs(ctx)
				for _, server := range servers {
					command = append(command, server.URL)
				}
				if err := errors.Join(err, succeeds(r.Standalone(ctx, command...))); err != nil {
					return err
				}
				first, err := r.Edited()
				err = errors.Join(err, each(r.Machines, func(m rack.Machine) error { return says(m.Name, m.MAC.String(), m.DiskSerial)(first, nil) }))
				if strings.Contains(first, rack.BMCPassword) {
					return errors.New("the rack file has the password")
				}
				return errors.Join(err, succeeds(r.Standalone(ctx, command...)), prints(first)(r.Edited()))
			}},
			{"`apply --install` has the BMCs start the machines, and all four get Ready with no approval", func() error {
				return inOrder(
					func() error { return site.fitCluster(r) },
					func() error { return succeeds(follow(ctx, r, "apply", "-f", r.File(), "--install")) },
					func() error { return succeeds(follow(ctx, r, "wait")) },
					func() error { return installedOnce(ctx, r) })
			}},
		}
	},
}

// siteSettings are what any rack file needs in the lab: its upstreams, and a cluster that fits the host. None is about one machine.
type siteSettings struct {
	mirrors rack.Edit
	cluster string
}

func readSiteSettings(r *rack.Rack) (siteSettings, error) {
	text, err := r.Edited()
	between := func(from, to string) string {
		_, rest, _ := strings.Cut(text, from)
		part, _, _ := strings.Cut(rest, to)
		return from + part
	}
	return siteSettings{
		mirrors: rack.Edit{Old: "\nos: {", New: between("\nupstreams:", "\nkubernetes:") + "\nos: {"},
		cluster: between("\n  kubelet:", "\nmachines:"),
	}, err
}

// fitCluster keeps the endpoint that scan has chosen.
func (s siteSettings) fitCluster(r *rack.Rack) error {
	text, err := r.Edited()
	if err != nil {
		return err
	}
	section := kubernetesSection.FindString(text)
	endpoint := endpointField.FindString(section)
	return r.Edit(
		rack.Edit{Old: section, New: fmt.Sprintf("kubernetes:\n  version: %s\n  %s%s\n", r.FirstKubernetes(), endpoint, s.cluster)},
		// The appliance has no gateway for init to copy, and a node needs a default route to reach Services.
		rack.Edit{Old: "      # This host knows of no gateway", New: fmt.Sprintf("      gateway: %s\n      #", sandbox.Appliance.Addr())})
}

var (
	kubernetesSection = regexp.MustCompile(`(?m)^kubernetes:.*\n(  .*\n)*`)
	endpointField     = regexp.MustCompile(`endpoint: [\d.]+`)
)
