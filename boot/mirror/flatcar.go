package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	flatcarKeyURL = "https://www.flatcar.org/security/image-signing-key/Flatcar_Image_Signing_Key.asc"
	// flatcarFingerprint pins the primary key only. Its signing subkeys are
	// replaced every year or two, which is why the key itself is fetched.
	flatcarFingerprint = "F88CFEDEFF29A5B4D9523864E25D9AED0593B34A"
	flatcarUpdatesURL  = "https://update.release.flatcar-linux.net"

	kernelFile = "flatcar_production_pxe.vmlinuz"
	initrdFile = "flatcar_production_pxe_image.cpio.gz"
	imageFile  = "flatcar_production_image.bin.bz2"
	updateFile = "flatcar_production_update.gz"
	// keyFile is our name for the key block that a release was verified with.
	keyFile = "key.asc"
)

var signedFiles = []string{kernelFile, initrdFile, imageFile}

// release is one Flatcar version for one board, as signed by one key.
type release struct {
	inventory.OS
	board, fingerprint string
}

func releaseOf(rack *inventory.Rack, arch inventory.Arch) release {
	return release{rack.OS, string(arch) + "-usr", cmp.Or(rack.Upstreams.FlatcarFingerprint, flatcarFingerprint)}
}

// release is releaseOf, with the version that "current" stands for, if that is known.
func (m *Mirror) release(rack *inventory.Rack, arch inventory.Arch) release {
	r := releaseOf(rack, arch)
	if r.Version == inventory.CurrentVersion {
		version, _ := m.current(r.Channel)
		r.Version = cmp.Or(version, r.Version)
	}
	return r
}

// key includes the fingerprint, so that pinning another key verifies afresh.
func (r release) key(file string) string {
	return path.Join("flatcar", r.fingerprint, r.board, r.Version, file)
}

// at returns another version for the same board.
func (r release) at(version string) release {
	r.Version = version
	return r
}

func (r release) server(upstreams inventory.Upstreams) download.Source {
	return download.Source{URL: cmp.Or(upstreams.Flatcar, "https://"+r.Channel+".release.flatcar-linux.net"), Setting: "upstreams.flatcar"}
}

func (r release) source(upstreams inventory.Upstreams, file string) download.Source {
	return r.server(upstreams).Join(r.board, r.Version, file)
}

func (r release) updateSource(u inventory.Upstreams, file string) download.Source {
	server := download.Source{URL: cmp.Or(u.FlatcarUpdates, u.Flatcar, flatcarUpdatesURL), Setting: "upstreams.flatcarUpdates"}
	return server.Join(r.board, r.Version, file)
}

func (m *Mirror) flatcarNeed(rack *inventory.Rack, arch inventory.Arch) need {
	r := m.release(rack, arch)
	n := m.signedNeed(rack, r, signedFiles...)
	n.name, n.field = fmt.Sprintf("Flatcar %s (%s)", r.Version, arch), "os.version"
	return m.withNearest(n, func() versionList {
		return m.flatcarVersions(rack, r, func(other release) []download.Source {
			return collect.Map(signedFiles, func(file string) download.Source { return other.source(rack.Upstreams, file+".sig") })
		})
	})
}

// signedNeed is a need, yet to be named, for signed files of a release.
func (m *Mirror) signedNeed(rack *inventory.Rack, r release, files ...string) need {
	// The signatures and the key are kept so that a bundle can be verified again.
	keys := []string{r.key(keyFile)}
	for _, file := range files {
		keys = append(keys, r.key(file), r.key(file+".sig"))
	}
	return need{
		keys:  keys,
		fetch: func(ctx context.Context) error { return m.fetchRelease(ctx, r, rack.Upstreams, files) },
		probe: func(ctx context.Context) error { return m.probeRelease(ctx, r, rack.Upstreams, files) },
	}
}

// releaseSignatures is what a release's files are verified with.
type releaseSignatures struct {
	armored    []byte
	key        *openpgp.Entity
	signatures map[string][]byte
}

// fetchSignatures gathers every signature before any large file, so that a release which is not whole costs nothing.
func (m *Mirror) fetchSignatures(
	ctx context.Context, r release, upstreams inventory.Upstreams, files []string,
) (e releaseSignatures, err error) {
	keySource := download.Source{URL: cmp.Or(upstreams.FlatcarKey, flatcarKeyURL), Setting: "upstreams.flatcarKey"}
	if e.armored, err = m.client.GetSmall(ctx, keySource); errors.Is(err, download.ErrNotPublished) {
		// A missing key must not pass for a missing release.
		return e, fmt.Errorf("%s answered 404 Not Found; check %s in the rack file", keySource, keySource.Setting)
	} else if err != nil {
		return e, err
	}
	if e.key, err = pinnedKey(e.armored, r.fingerprint); err != nil {
		return e, fmt.Errorf("%s: %w", keySource, err)
	}

	e.signatures = map[string][]byte{}
	var missing error
	for _, file := range files {
		switch signature, err := m.client.GetSmall(ctx, r.source(upstreams, file+".sig")); {
		case errors.Is(err, download.ErrNotPublished):
			missing = err
		case err != nil:
			return e, err
		default:
			e.signatures[file] = signature
		}
	}
	if len(e.signatures) > 0 {
		missing = r.halfPublished(missing)
	}
	return e, missing
}

func (r release) halfPublished(err error) error {
	if errors.Is(err, download.ErrNotPublished) {
		return fmt.Errorf("release %s is only half published, so wait or choose another: %w", r.Version, err)
	}
	return err
}

func (m *Mirror) probeRelease(ctx context.Context, r release, upstreams inventory.Upstreams, files []string) error {
	e, err := m.fetchSignatures(ctx, r, upstreams, files)
	for _, file := range files {
		if err == nil {
			err = cmp.Or(checkSigner(e.key, e.signatures[file]), r.halfPublished(m.offers(ctx, r.source(upstreams, file))))
		}
	}
	return err
}

func (m *Mirror) fetchRelease(ctx context.Context, r release, upstreams inventory.Upstreams, files []string) error {
	e, err := m.fetchSignatures(ctx, r, upstreams, files)
	if err != nil {
		return err
	}
	for _, file := range files {
		if m.has(r.key(file), r.key(file+".sig")) {
			continue
		}
		if err := m.download(ctx, r.key(file), r.source(upstreams, file), signedBy(e.key, e.signatures[file])); err != nil {
			return r.halfPublished(err)
		}
		if err := m.store.AddNamed(r.key(file+".sig"), bytes.NewReader(e.signatures[file])); err != nil {
			return err
		}
	}
	return m.store.AddNamed(r.key(keyFile), bytes.NewReader(e.armored))
}

func (m *Mirror) updateNeed(rack *inventory.Rack, arch inventory.Arch) need {
	r, n := m.release(rack, arch), m.payloadNeed(rack, arch, updateFile)
	n.name = fmt.Sprintf("the update to Flatcar %s (%s)", r.Version, arch)
	return m.withNearest(n, func() versionList {
		return m.flatcarVersions(rack, r, func(other release) []download.Source {
			return []download.Source{other.updateSource(rack.Upstreams, updateFile+".sha256")}
		})
	})
}

// payloadNeed is a need, yet to be named, for a file of the update server. It is only
// hashed here. The payload carries a signature of its own, which a node's update engine checks.
func (m *Mirror) payloadNeed(rack *inventory.Rack, arch inventory.Arch, file string) need {
	r, u := m.release(rack, arch), rack.Upstreams
	key := path.Join("update", r.board, r.Version, file)
	n := m.fileNeed(key, func(ctx context.Context) (from download.Source, sum string, err error) {
		list := r.updateSource(u, file+".sha256")
		text, err := m.client.GetSmall(ctx, list)
		if fields := strings.Fields(strings.ToLower(string(text))); len(fields) > 0 && blobs.IsSHA256(fields[0]) {
			return r.updateSource(u, file), fields[0], nil
		}
		return from, "", cmp.Or(err, fmt.Errorf("%s does not start with a SHA-256", list))
	})
	n.field, n.canWait = "os.version", true
	return n
}
