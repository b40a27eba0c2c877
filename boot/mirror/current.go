package mirror

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"regexp"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

var versionLine = regexp.MustCompile(`(?m)^FLATCAR_VERSION="?(\d{1,9}\.\d{1,9}\.\d{1,9})"?\s*$`)

func currentKey(channel string) string { return path.Join("current", channel) }

// Resolve returns the version for a rack that says "current". That is looked up only once.
func (m *Mirror) Resolve(ctx context.Context, rack *inventory.Rack) (version string, known bool) {
	if rack.OS.Version != inventory.CurrentVersion || len(rack.Arches()) == 0 {
		return "", false
	}
	if n := m.currentNeed(rack); !m.meets(n) {
		_ = m.meet(download.Trusting(ctx, rack.TrustedCAs), n) // The sync that follows will say why not.
	}
	return m.current(rack.OS.Channel)
}

func (m *Mirror) current(channel string) (version string, known bool) {
	b, _ := m.store.Lookup(currentKey(channel))
	text, _ := m.store.ReadSmall(b)
	return versionIn(text)
}

func versionIn(text []byte) (string, bool) {
	if found := versionLine.FindSubmatch(text); found != nil {
		return string(found[1]), true
	}
	return "", false
}

// currentNeed stands for a release until its version is known.
func (m *Mirror) currentNeed(rack *inventory.Rack) need {
	return need{
		name:    fmt.Sprintf("the current version of Flatcar %s", rack.OS.Channel),
		field:   "os.version",
		leadsOn: true,
		keys:    []string{currentKey(rack.OS.Channel)},
		probe: func(ctx context.Context) error {
			_, err := m.lookUpCurrent(ctx, rack)
			return err
		},
		fetch: func(ctx context.Context) error {
			text, err := m.lookUpCurrent(ctx, rack)
			if err != nil {
				return err
			}
			return m.store.AddNamed(currentKey(rack.OS.Channel), bytes.NewReader(text))
		},
	}
}

// lookUpCurrent refuses a release that is not whole, since the answer will be kept.
func (m *Mirror) lookUpCurrent(ctx context.Context, rack *inventory.Rack) ([]byte, error) {
	version, text, err := m.askCurrent(ctx, releaseOf(rack, rack.Arches()[0]), rack.Upstreams)
	if err != nil {
		return nil, err
	}
	for _, arch := range rack.Arches() {
		if err := m.probeRelease(ctx, releaseOf(rack, arch).at(version), rack.Upstreams, signedFiles); err != nil {
			return nil, err
		}
	}
	return text, nil
}

// askCurrent returns the version that the upstream calls current for r's board, and the file that says so.
func (m *Mirror) askCurrent(ctx context.Context, r release, upstreams inventory.Upstreams) (version string, text []byte, err error) {
	from := r.at(inventory.CurrentVersion).source(upstreams, "version.txt")
	if text, err = m.client.GetSmall(ctx, from); err != nil {
		return "", nil, err
	}
	version, found := versionIn(text)
	if !found {
		return "", nil, fmt.Errorf("%s has no FLATCAR_VERSION", from)
	}
	return version, text, nil
}
