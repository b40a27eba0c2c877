package server

import (
	"io"
	"net/http"
	"net/netip"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/backup"
)

// Restore fills a data directory that holds no rack from an archive, as the client's
// Backup wrote it. It does so wholly or not at all, and voids what may be out of date.
func Restore(archive io.Reader, dataDir string) (inventory.Backup, error) {
	return backup.Restore(archive, dataDir)
}

func (d *daemon) takeBackup() (*backup.Archive, error) {
	return backup.Take(backup.Source{
		DataDir: d.DataDir, Store: d.store, Assets: d.assets.Essentials, Version: d.Version, Address: d.backupAddress(),
	})
}

// reclaiming has a restored daemon learn the addresses of machines that were installed after the
// backup. It does not know their agents' keys, but their certificates are of its own authority.
// A daemon that has lost its lease journal does the same for machines that are being installed.
func (d *daemon) reclaiming(next http.Handler) http.Handler {
	if _, restored := d.store.Restored(); !restored && d.store.LeaseNotice() == "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && len(r.TLS.VerifiedChains) > 0 {
			name := r.TLS.VerifiedChains[0][0].Subject.CommonName
			if err := d.store.Reclaim(name, peer.Addr()); err != nil {
				d.Log.Error("cannot record the address", "machine", name, "error", err)
			}
		}
		next.ServeHTTP(w, r)
	})
}
