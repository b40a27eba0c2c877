package server

import (
	"context"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// reportToSystemd says that every port is open, and then that the daemon is alive.
// Outside a unit of Type=notify it does nothing.
func (d *daemon) reportToSystemd(ctx context.Context) error {
	tell := func(state string) {
		if _, err := systemd.SdNotify(false, state); err != nil {
			d.Log.Warn("cannot report to systemd", "component", "systemd", "error", err)
		}
	}
	tell(systemd.SdNotifyReady)
	defer tell(systemd.SdNotifyStopping)

	limit, _ := systemd.SdWatchdogEnabled(false) // It is zero if there is no watchdog, which never ticks.
	for due := time.Tick(limit / 4); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-due:
			d.store.Ping()
			tell(systemd.SdNotifyWatchdog)
		}
	}
}
