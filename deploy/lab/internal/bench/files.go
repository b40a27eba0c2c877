package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/bench/load"
)

const imageSize = 400 * mib

func (s *stage) image(ctx context.Context) (Table, error) {
	daemon, image, err := s.imageDaemon(ctx)
	if err != nil {
		return nil, err
	}
	files := filepath.Join(s.dir, "files")
	if err := linkImage(daemon.path("data"), filepath.Join(files, image.Target)); err != nil {
		return nil, err
	}
	nginx, err := s.nginx(ctx, files)
	if err != nil {
		return nil, err
	}
	err = nginx.alone(ctx, func(ctx context.Context) error { return s.link.from().Verify(ctx, s.link.port(nginxPort), image) })
	if err != nil {
		return nil, err
	}
	f, err := s.warmRace(ctx,
		daemon.under(s.downloads(s.link.port(daemonPort), image, 32)),
		nginx.under(s.downloads(s.link.port(nginxPort), image, 32)))
	if err != nil {
		return nil, err
	}
	return Table{{work: "400 MiB image to 32 clients", unit: "MiB/s", ours: f[0].value, beside: f[1], atLeast: 1}}, nil
}

// memory takes the peak of one daemon's life, in which it mirrors the release and boots every machine.
func (s *stage) memory(ctx context.Context) (Table, error) {
	daemon, image, err := s.imageDaemon(ctx)
	if err != nil {
		return nil, err
	}
	macs := make([]net.HardwareAddr, rackSize)
	for i := range macs {
		macs[i] = listedMAC(i)
	}
	err = daemon.alone(ctx, func(ctx context.Context) error {
		leased, err := s.link.lease(ctx, macs)
		if err != nil {
			return err
		}
		_, _, err = fetchBoots(ctx, s.link, rackSize)
		return errors.Join(err, checkLeases(s.link.settings(rackSize), macs, leased))
	})
	if err != nil {
		return nil, err
	}
	if _, err := race(ctx, s.Rounds, daemon.under(s.downloads(s.link.port(daemonPort), image, 40))); err != nil {
		return nil, err
	}
	peak, err := daemon.peakMiB()
	return Table{{work: "Peak memory, 1,000 machines, 40 downloading", unit: "MiB", ours: peak, under: 150}}, err
}

// imageDaemon starts a daemon that serves the large image, whole and unchanged.
func (s *stage) imageDaemon(ctx context.Context) (*server, load.File, error) {
	r, err := s.serveRelease(ctx, imageSize, "")
	if err != nil {
		return nil, load.File{}, err
	}
	image := load.File{Target: fmt.Sprintf("/assets/%x/image", r.imageSum), Path: r.imageFile, SHA256: r.imageSum}
	daemon, err := s.liveDaemon(ctx, s.link, rackSize, r)
	if err != nil {
		return nil, image, err
	}
	return daemon, image, daemon.alone(ctx, func(ctx context.Context) error { return s.link.from().Verify(ctx, s.link.port(daemonPort), image) })
}

// linkImage gives the daemon's copy of the image a second name. Another copy
// could lie in the page cache in pieces of another size, and so be sent at another speed.
func linkImage(data, name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return filepath.WalkDir(data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Size() != imageSize {
			return err
		}
		if err := os.Link(path, name); err != nil {
			return err
		}
		return fs.SkipAll
	})
}

func (s *stage) downloads(server netip.AddrPort, image load.File, clients int) turn {
	return func(ctx context.Context) (float64, error) {
		began := time.Now()
		err := s.link.from().Download(ctx, server, image, clients)
		return float64(clients) * imageSize / mib / time.Since(began).Seconds(), err
	}
}

func (s *stage) tftp(ctx context.Context) (Table, error) {
	daemon, err := s.daemon(ctx, s.link, s.link.settings(hosts))
	if err != nil {
		return nil, err
	}
	loader, err := os.ReadFile(filepath.Join(daemon.path("ipxe"), loaderName))
	if err != nil {
		return nil, err
	}
	// Both need port 69, so dnsmasq has the other link.
	c := s.spare.settings(0)
	c.Files = daemon.path("ipxe")
	dnsmasq, err := s.dnsmasq(ctx, c)
	if err != nil {
		return nil, err
	}
	transfers := func(l *link) turn {
		return func(ctx context.Context) (float64, error) {
			began := time.Now()
			err := l.from().TFTP(ctx, l.port(tftpPort), loaderName, loader, hosts)
			return float64(hosts*len(loader)) / mib / time.Since(began).Seconds(), err
		}
	}
	f, err := s.warmRace(ctx, daemon.under(transfers(s.link)), dnsmasq.under(transfers(s.spare)))
	if err != nil {
		return nil, err
	}
	return Table{{work: "TFTP, 1 MiB to 100 clients", unit: "MiB/s", ours: f[0].value, beside: f[1], atLeast: 1}}, nil
}
