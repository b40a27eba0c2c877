package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"strings"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/boot/sysext"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const bakeryURL = "https://extensions.flatcar.org/extensions"

// extension is one sysext image: from a Flatcar release if it is official, else from its URL, else from the bakery.
type extension struct {
	name string
	inventory.Extension
	arch inventory.Arch
	// release is the one that is to merge it.
	release release
}

func extensionsOf(rack *inventory.Rack, m inventory.Machine, r release) (sysexts []extension) {
	for name, wanted := range collect.InOrder(rack.SysextsOf(m)) {
		sysexts = append(sysexts, extension{name, wanted, m.Arch, r})
	}
	return sysexts
}

func (m *Mirror) sysextsOf(rack *inventory.Rack, machine inventory.Machine) []extension {
	return extensionsOf(rack, machine, m.release(rack, machine.Arch))
}

func (s extension) version() string {
	return cmp.Or(s.Version, fmt.Sprintf("%.12s", strings.ToLower(s.SHA256)))
}

// file is the image's name on a node. Flatcar's initrd dictates that of an official one.
func (s extension) file() string {
	if s.Official {
		return officialImage(s.name + "-" + s.release.Version)
	}
	return fmt.Sprintf("%s-%s-%s.raw", s.name, s.version(), sysext.SystemdArch(s.arch))
}

func (s extension) key() string {
	if s.Official {
		return s.release.key(officialImage(s.name))
	}
	return path.Join("sysext", strings.ToLower(s.SHA256), s.file())
}

// byName describes it as far as can be done without the image.
func (s extension) byName() inventory.Sysext {
	return inventory.Sysext{
		Extension: s.name, Asset: inventory.Asset{Name: s.file()}, Official: s.Official, Replaces: sysext.ReplacesByName(s.name),
	}
}

func (m *Mirror) sysextNeed(rack *inventory.Rack, s extension) need {
	var n need
	if s.Official {
		n = m.officialNeed(rack, s)
	} else {
		n = m.bakeryNeed(rack, s)
	}
	n.check = func() error {
		_, err := m.checkSysext(s)
		return err
	}
	if described, _ := m.checkSysext(s); described.CheckFor != "" {
		n.caveat = "not readable as squashfs, so each machine checks it before its install"
	}
	return n
}

func bakeryOf(rack *inventory.Rack) download.Source {
	return download.Source{URL: cmp.Or(rack.Upstreams.Sysexts, bakeryURL), Setting: "upstreams.sysexts"}
}

// bakeryNeed also serves for an image with a URL of its own.
func (m *Mirror) bakeryNeed(rack *inventory.Rack, s extension) need {
	bakery := bakeryOf(rack)
	n := m.fileNeed(s.key(), func(ctx context.Context) (from download.Source, sum string, err error) {
		from, sum = bakery.Join(s.file()), strings.ToLower(s.SHA256)
		if s.URL != "" {
			from = download.Source{URL: s.URL, Setting: "sysexts." + s.name + ".url"}
		} else if sum == "" {
			sum, err = m.bakerySum(ctx, bakery, s)
		}
		return from, sum, err
	})
	// Needs are told apart by name, and two machines may pin one version differently.
	version := s.version()
	if s.Version != "" && s.SHA256 != "" {
		version += fmt.Sprintf(" with SHA-256 %.12s", strings.ToLower(s.SHA256))
	}
	n.name, n.field = fmt.Sprintf("%s sysext %s (%s)", s.name, version, s.arch), "sysexts"
	if s.name == inventory.KubernetesSysext {
		n.field = "kubernetes.version"
	}
	if s.URL != "" {
		return n
	}
	return m.withNearest(n, func() versionList { return m.bakeryVersions(bakery, s) })
}

var errNotListed = errors.New("the bakery builds only some patch releases, so choose one that it lists")

func (s extension) sumsIn(bakery download.Source) download.Source {
	return bakery.Join(s.name, "SHA256SUMS")
}

// bakerySum is only as good as the TLS that it comes by, since the bakery signs nothing.
func (m *Mirror) bakerySum(ctx context.Context, bakery download.Source, s extension) (string, error) {
	sums, err := m.client.GetSmall(ctx, s.sumsIn(bakery))
	if err != nil {
		return "", err
	}
	for file, sum := range sumsByFile(sums) {
		if file == s.file() {
			return sum, nil
		}
	}
	return "", fmt.Errorf("%s does not list %s; %w", s.sumsIn(bakery), s.file(), errNotListed)
}

// sumsByFile reads what sha256sum prints.
func sumsByFile(sums []byte) iter.Seq2[string, string] {
	return func(yield func(file, sum string) bool) {
		for line := range strings.Lines(string(sums)) {
			fields := strings.Fields(line)
			if len(fields) == 2 && !yield(path.Base(strings.TrimPrefix(fields[1], "*")), strings.ToLower(fields[0])) {
				return
			}
		}
	}
}
