package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// An official extension has two files in each release. An install stages the
// signed image, and an update hands the payload to flatcar-update.
func officialImage(name string) string   { return inventory.OfficialSysextPrefix + name + ".raw" }
func officialPayload(name string) string { return inventory.OfficialSysextPrefix + name + ".gz" }

func isOfficialImage(file string) bool {
	return strings.HasPrefix(file, inventory.OfficialSysextPrefix) && strings.HasSuffix(file, ".raw")
}

func (m *Mirror) officialNeed(rack *inventory.Rack, s extension) need {
	n := m.signedNeed(rack, s.release, officialImage(s.name))
	n.name, n.field = fmt.Sprintf("%s sysext of Flatcar %s (%s)", s.name, s.release.Version, s.arch), "sysexts"
	return n.explained(func(_ context.Context, err error) error {
		if errors.Is(err, download.ErrNotPublished) {
			return fmt.Errorf("the release has no official extension named %s for %s: %w", s.name, s.arch, err)
		}
		return err
	})
}

func (m *Mirror) officialUpdateNeed(rack *inventory.Rack, arch inventory.Arch, name string) need {
	n := m.payloadNeed(rack, arch, officialPayload(name))
	n.name = fmt.Sprintf("the update of the %s sysext to Flatcar %s (%s)", name, m.release(rack, arch).Version, arch)
	return n
}

// SetEnabledSysexts has the update payloads of more official extensions mirrored than
// the rack lists: those that are enabled on machines which wait for an OS update.
func (m *Mirror) SetEnabledSysexts(names map[inventory.Arch][]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.enabledSysexts = names
}

func (m *Mirror) officialUpdateNeeds(rack *inventory.Rack, arch inventory.Arch, listed []string) (needs []need) {
	m.mu.Lock()
	names := slices.Concat(listed, m.enabledSysexts[arch])
	m.mu.Unlock()
	for _, name := range collect.Sorted(names) {
		// These come partly from agents, and go into a URL.
		if inventory.ValidSysextName(name) {
			needs = append(needs, m.officialUpdateNeed(rack, arch, name))
		}
	}
	return needs
}

// SysextUpdate returns the payload that takes an official extension to the rack's release, and how its download stands.
func (m *Mirror) SysextUpdate(rack *inventory.Rack, arch inventory.Arch, name string) (inventory.Asset, inventory.AssetStatus) {
	n := m.officialUpdateNeed(rack, arch, name)
	return m.asset(n.keys[0], officialPayload(name)), m.status(n)
}
