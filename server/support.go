package server

import (
	"path/filepath"

	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/support"
)

func (d *daemon) supportBundler() *support.Bundler {
	return &support.Bundler{
		Store: d.store, Cluster: d.cluster, Upkeep: d.upkeep, Logs: d.logs, DaemonLog: d.recentLog,
		Status: d.status, Certificates: d.certificates, Version: d.Version,
		ChartToken: d.authority.ChartToken(), AdminTokenFile: filepath.Join(d.DataDir, wire.TokenFile),
	}
}
