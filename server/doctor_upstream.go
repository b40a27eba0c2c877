package server

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server/doctor"
)

const surveyLimit = time.Minute

// sampleRack calls on every default upstream.
const sampleRack = `
apiVersion: pilotlight/v1
kind: Rack
name: sample
network: {subnets: [{cidr: 192.0.2.0/24, pool: 192.0.2.100-192.0.2.199}]}
os: {version: current}
kubernetes: {version: ` + inventory.SuggestedKubernetes + `, endpoint: 192.0.2.10}
machines:
  - {name: amd64, macs: ["02:00:00:00:00:01"], address: 192.0.2.11, roles: [control-plane, load-balancer]}
  - {name: arm64, macs: ["02:00:00:00:00:02"], address: 192.0.2.12, roles: [control-plane, load-balancer], arch: arm64}
`

// DiagnoseUpstreams asks the upstreams for all that a rack needs, and downloads nothing large. Without
// a RackFile it takes the running daemon's rack or, failing that, a sample with every default.
func DiagnoseUpstreams(ctx context.Context, opts Options) (d Diagnosis, err error) {
	e, err := newExam(ctx, opts)
	if err != nil {
		return d, err
	}
	if e.rack == nil {
		sample, err := rackfile.Parse([]byte(sampleRack))
		if err != nil {
			return d, err
		}
		e.rack = sample.Rack
	}
	dir, err := os.MkdirTemp("", "pilotlight-doctor-")
	if err != nil {
		return d, err
	}
	defer os.RemoveAll(dir)
	assets, err := openAssets(dir, Options{IPXEDir: opts.IPXEDir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return d, err
	}

	limited, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	for _, status := range assets.Survey(limited, e.rack) {
		if status.Ready {
			d.add(doctor.OK.Of(status.Name, "is published"))
		} else {
			d.add(doctor.Fail.Of(status.Name, "%s", status.Message))
		}
	}
	return d, ctx.Err()
}
