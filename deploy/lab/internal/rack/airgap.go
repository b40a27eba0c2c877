package rack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// Registry is the address of the appliance's registry.
var Registry = netip.AddrPortFrom(sandbox.Appliance.Addr(), 8443).String()

// Supplied returns where the lab's iPXE and the upstream's charts are.
func (r *Rack) Supplied() (ipxeDir, chartsDir string) {
	return r.supplies.IPXE, r.supplies.Upstream.Charts
}

// Standalone runs the CLI as on a machine that knows of no daemon, and returns what it prints.
func (r *Rack) Standalone(ctx context.Context, args ...string) (string, error) {
	return r.runAtHome(ctx, r.pilotlight, args...)
}

// Released is Standalone with the last release's binary.
func (r *Rack) Released(ctx context.Context, args ...string) (string, error) {
	return r.runAtHome(ctx, r.supplies.Released, args...)
}

// Pull runs helm or crane, which trust the appliance's authority, and returns what it prints.
func (r *Rack) Pull(ctx context.Context, program string, args ...string) (string, error) {
	return r.runAtHome(ctx, r.supplies.Pullers[program], args...)
}

// runAtHome makes the rack file's directory the program's home, so that it reads and leaves nothing in the user's.
func (r *Rack) runAtHome(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cmd := command.New(ctx, program, args...)
	cmd.Dir, cmd.Env = r.sandbox.Dir, []string{"HOME=" + r.sandbox.Dir, "SSL_CERT_FILE=" + r.path("data/ca.crt")}
	return command.Output(cmd)
}

// StopUpstream stops the upstream for good, and returns once its servers refuse connections.
func (r *Rack) StopUpstream(ctx context.Context) error {
	r.stopUpstream()
	return Eventually(ctx, 10*time.Second, func(ctx context.Context) error {
		u := r.Upstreams
		for _, address := range []string{u.Flatcar, u.FlatcarKey, u.Sysexts, u.Registry, u.Charts} {
			server, err := url.Parse(address)
			if err != nil {
				return err
			}
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Host)
			if err == nil {
				return errors.Join(fmt.Errorf("%s still answers", address), conn.Close())
			} else if !errors.Is(err, syscall.ECONNREFUSED) {
				return err
			}
		}
		return nil
	})
}

// AgeAssets makes each of the daemon's stored files look as if it had been written that long ago.
func (r *Rack) AgeAssets(age time.Duration) error {
	dir, then := r.path("data/assets/sha256"), time.Now().Add(-age)
	files, err := os.ReadDir(dir)
	for _, file := range files {
		err = errors.Join(err, os.Chtimes(filepath.Join(dir, file.Name()), then, then))
	}
	return err
}
