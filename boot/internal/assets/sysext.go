package assets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

const bakeryURL = "https://extensions.flatcar.org/extensions"

// sysext is one image, from Flatcar's sysext bakery unless it has a URL.
type sysext struct {
	name string
	inventory.Extension
	arch inventory.Arch
}

func sysextsOf(rack *inventory.Rack, m inventory.Machine) (sysexts []sysext) {
	wanted := rack.SysextsOf(m)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		sysexts = append(sysexts, sysext{name, wanted[name], m.Arch})
	}
	return sysexts
}

func (s sysext) version() string {
	return cmp.Or(s.Version, fmt.Sprintf("%.12s", strings.ToLower(s.SHA256)))
}

func (s sysext) file() string {
	systemdArch := string(s.arch)
	if s.arch == inventory.AMD64 {
		systemdArch = "x86-64"
	}
	return fmt.Sprintf("%s-%s-%s.raw", s.name, s.version(), systemdArch)
}

func (s sysext) key() string { return path.Join("sysext", strings.ToLower(s.SHA256), s.file()) }

func (m *Mirror) sysextNeed(rack *inventory.Rack, s sysext) need {
	bakery := source{cmp.Or(rack.Upstreams.Sysexts, bakeryURL), "upstreams.sysexts"}
	field := "sysexts"
	if s.name == inventory.KubernetesSysext {
		field = "kubernetes.version"
	}
	// Needs are told apart by name, and two machines may pin one version differently.
	version := s.version()
	if s.Version != "" && s.SHA256 != "" {
		version += fmt.Sprintf(" with SHA-256 %.12s", strings.ToLower(s.SHA256))
	}
	return need{
		name:  fmt.Sprintf("%s sysext %s (%s)", s.name, version, s.arch),
		field: field,
		keys:  []string{s.key()},
		fetch: func(ctx context.Context) error {
			from, sum, err := m.locate(ctx, bakery, s)
			if err != nil {
				return err
			}
			return m.download(ctx, s.key(), from, hasSHA256(sum))
		},
		probe: func(ctx context.Context) error {
			from, _, err := m.locate(ctx, bakery, s)
			if err != nil {
				return err
			}
			return m.offers(ctx, from)
		},
	}
}

func (m *Mirror) locate(ctx context.Context, bakery source, s sysext) (from source, sum string, err error) {
	from, sum = bakery.join(s.file()), strings.ToLower(s.SHA256)
	if s.URL != "" {
		from = source{s.URL, "sysexts." + s.name + ".url"}
	} else if sum == "" {
		sum, err = m.bakerySum(ctx, bakery, s)
	}
	return from, sum, err
}

// bakerySum is only as good as the TLS that it comes by, since the bakery signs nothing.
func (m *Mirror) bakerySum(ctx context.Context, bakery source, s sysext) (string, error) {
	list := bakery.join(s.name, "SHA256SUMS")
	sums, err := m.getSmall(ctx, list)
	if err != nil {
		return "", err
	}
	sum, listed := sumOf(string(sums), s.file())
	if !listed {
		return "", fmt.Errorf("%s does not list %s; the bakery builds only some patch releases, so choose one that it lists", list, s.file())
	}
	return sum, nil
}

// sumOf finds a file's line in the output of sha256sum.
func sumOf(sums, file string) (string, bool) {
	for line := range strings.Lines(sums) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == file {
			return strings.ToLower(fields[0]), true
		}
	}
	return "", false
}
