package tools

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// A debianPackage is unpacked, with the libraries that the host lacks for it,
// but not installed, so that no service starts.
type debianPackage string

// launcher runs the program of its own name, with the libraries beside that.
const launcher = `#!/bin/sh
self=$(readlink -f "$0")
root=${self%/*}/root
LD_LIBRARY_PATH=$(printf '%s:' "$root"/usr/lib/*-linux-gnu)$root/usr/lib exec "$root/usr/bin/${self##*/}" "$@"
`

func (p debianPackage) unpack(ctx context.Context, program string) (string, error) {
	system, err := os.ReadFile("/etc/os-release")
	if err != nil {
		return "", err
	}
	dir, err := cache.Get(program, []any{p, launcher, string(system)}, func(dir string) error {
		apt := filepath.Join(dir, "apt")
		debs, err := p.download(ctx, apt)
		if err != nil {
			return err
		}
		for _, deb := range debs {
			if err := command.Run(ctx, "dpkg-deb", "--extract", deb, filepath.Join(dir, "root")); err != nil {
				return err
			}
		}
		return errors.Join(os.WriteFile(filepath.Join(dir, program), []byte(launcher), 0o755), os.RemoveAll(apt))
	})
	return filepath.Join(dir, program), err
}

// download gives apt lists and a cache of its own, since the host's need root and may be stale.
func (p debianPackage) download(ctx context.Context, dir string) ([]string, error) {
	for _, needed := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(dir, needed), 0o755); err != nil {
			return nil, err
		}
	}
	// The host's hooks would tidy the host's cache.
	settings := filepath.Join(dir, "apt.conf")
	if err := os.WriteFile(settings, []byte("#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"), 0o644); err != nil {
		return nil, err
	}
	private := []string{"-c", settings, "-o", "Dir::State::Lists=" + filepath.Join(dir, "lists"), "-o", "Dir::Cache=" + dir, "-o",
		"Debug::NoLocking=true"}
	updateErr := command.Run(ctx, "apt-get", append(private, "update")...) // A source that fails may not be the one needed.
	if err := command.Run(ctx, "apt-get", append(private, "install", "--download-only", "--reinstall", "--yes", "--no-install-recommends", string(p))...); err != nil {
		return nil, errors.Join(updateErr, err)
	}
	return filepath.Glob(filepath.Join(dir, "archives", "*.deb"))
}
