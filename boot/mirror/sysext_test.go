package mirror

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/squashfs"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

const (
	releaseFile    = "usr/lib/extension-release.d/extension-release."
	anyOS          = "ID=_any\n"
	containerdUnit = "usr/lib/systemd/system/containerd.service"
)

// tree holds the text of an image's files, by path.
type tree map[string]string

func squashed(t *testing.T, files tree, xattrs map[string]map[string]string) []byte {
	out, err := os.Create(filepath.Join(t.TempDir(), "image.raw"))
	must(t, err)
	defer out.Close()
	image, err := squashfs.Create(file.New(out, false), 0, 0, 0)
	must(t, err)
	defer image.Close()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Join(image.Workspace(), path.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(image.Workspace(), name), []byte(text), 0o644))
	}
	must(t, image.Finalize(squashfs.FinalizeOptions{Compression: &squashfs.CompressorZstd{}, Xattrs: xattrs != nil, FileXattrs: xattrs}))
	content, err := os.ReadFile(out.Name())
	must(t, err)
	return content
}

// addSysext publishes an image, and gives it to the rack's machine.
func (u *upstream) addSysext(name string, image []byte) {
	u.files["/own.raw"] = image
	url := strings.Replace(u.rack.Upstreams.Sysexts, "extensions", "own.raw", 1)
	u.rack.Sysexts = map[string]inventory.Extension{name: {URL: url, SHA256: fmt.Sprintf("%x", sha256.Sum256(image))}}
}

// addZFS publishes the official extension, as built for a version, and lists it in the rack.
func (u *upstream) addZFS(t *testing.T, builtFor string) (image []byte) {
	image = squashed(t, tree{releaseFile + "flatcar-zfs": "ID=flatcar\nVERSION_ID=" + builtFor + "\nARCHITECTURE=x86-64\n"}, nil)
	u.files[releaseDir+"flatcar-zfs.raw"], u.files[releaseDir+"flatcar-zfs.raw.sig"] = image, sign(t, u.key, string(image), time.Now())
	u.files[releaseDir+"flatcar-zfs.gz"] = []byte("zfs update")
	u.files[releaseDir+"flatcar-zfs.gz.sha256"] = fmt.Appendf(nil, "%x  flatcar-zfs.gz\n", sha256.Sum256([]byte("zfs update")))
	u.rack.Sysexts = map[string]inventory.Extension{"zfs": {Official: true}}
	return image
}

func TestASysextThatCannotWorkIsRefused(t *testing.T) {
	for want, files := range map[string]tree{
		"makes /opt read-only":           {releaseFile + "alpha": anyOS, "opt/kata/bin/qemu": ""},
		"built for Flatcar 4459.2.0":     {releaseFile + "alpha": "ID=flatcar\nVERSION_ID='4459.2.0'\n"},
		"built for arm64":                {releaseFile + "alpha": anyOS + "ARCHITECTURE=arm64\n"},
		"declares the name beta":         {releaseFile + "beta": anyOS},
		"it has no /" + releaseFile:      {"usr/bin/tool": ""},
		`ID is "fedora"`:                 {releaseFile + "alpha": "ID=fedora\nVERSION_ID=42\n"},
		"SYSEXT_LEVEL is 2":              {releaseFile + "alpha": "ID=flatcar\nSYSEXT_LEVEL=2\n"},
		"neither SYSEXT_LEVEL":           {releaseFile + "alpha": "ID=flatcar\n"},
		"SYSEXT_SCOPE":                   {releaseFile + "alpha": anyOS + "SYSEXT_SCOPE=\"initrd portable\"\n"},
		"ships /usr/lib/os-release":      {releaseFile + "alpha": anyOS, "usr/lib/os-release": "ID=debian\n"},
		"containerd-flatcar would hide":  {releaseFile + "alpha": anyOS, "usr/bin/runc": ""},
		"docker-flatcar would hide its ": {releaseFile + "alpha": anyOS, "usr/bin/dockerd": ""},
	} {
		t.Run(want, func(t *testing.T) {
			u, m := newUpstream(t), open(t, options(t))
			u.addSysext("alpha", squashed(t, files, nil))
			if m.Sync(t.Context(), u.rack) {
				t.Error("the sync was complete")
			}
			_, err := m.Sysexts(u.rack, u.rack.Machines[0])
			wantError(t, err, want)
			wantError(t, m.WriteBundle(t.Context(), u.rack, new(bytes.Buffer), func(_, _ int64) {}), want)

			requests := u.requests
			if m.Sync(t.Context(), u.rack); u.requests != requests {
				t.Error("the refused image was downloaded again")
			}
		})
	}
}

func TestASysextThatCanWorkIsAccepted(t *testing.T) {
	for name, tc := range map[string]struct {
		files    tree
		xattrs   map[string]map[string]string
		replaces []string
	}{
		"level": {files: tree{releaseFile + "level": "ID=flatcar\nSYSEXT_LEVEL=1.0\nVERSION_ID=1.2.3\nARCHITECTURE=_any\n"}},
		"bound": {files: tree{releaseFile + "bound": "# a comment\nID=\"flatcar\"\nVERSION_ID=4593.2.5\nARCHITECTURE=x86-64"}},
		"renamed": {
			files:  tree{releaseFile + "other": anyOS},
			xattrs: map[string]map[string]string{releaseFile + "other": {"user.extension-release.strict": "0"}},
		},
		"runc": {files: tree{releaseFile + "runc": anyOS, "usr/bin/runc": ""}},
		"containerd": {
			files:    tree{releaseFile + "containerd": anyOS, "usr/bin/containerd": "", containerdUnit: ""},
			replaces: []string{"containerd-flatcar"},
		},
		"docker": {
			files: tree{
				releaseFile + "docker": anyOS, "usr/bin/containerd": "", "usr/bin/dockerd": "", "usr/lib/systemd/system/docker.service": "",
			},
			replaces: []string{"docker-flatcar"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			u, m := newUpstream(t), open(t, options(t))
			u.addSysext(name, squashed(t, tc.files, tc.xattrs))
			m.Sync(t.Context(), u.rack)
			sysexts, err := m.Sysexts(u.rack, u.rack.Machines[0])
			if must(t, err); !slices.Equal(sysexts[0].Replaces, tc.replaces) || sysexts[0].CheckFor != "" {
				t.Errorf("got %+v", sysexts[0])
			}
		})
	}
}

func TestAnImageThatCannotBeReadHereIsLeftToTheAgent(t *testing.T) {
	whole := squashed(t, tree{releaseFile + "alpha": anyOS}, nil)
	for _, image := range [][]byte{[]byte("another file system"), whole[:120]} {
		u, m := newUpstream(t), open(t, options(t))
		u.addSysext("alpha", image)
		m.Sync(t.Context(), u.rack)
		sysexts, err := m.Sysexts(u.rack, u.rack.Machines[0])
		if must(t, err); sysexts[0].CheckFor != "4593.2.5" {
			t.Errorf("got %+v", sysexts[0])
		}
	}
}

func TestAnImportedSysextIsRefusedForAnotherRelease(t *testing.T) {
	u, m, offline := newUpstream(t), open(t, options(t)), airGapped(t)
	u.addSysext("driver", squashed(t, tree{releaseFile + "driver": "ID=flatcar\nVERSION_ID=4593.2.5\n"}, nil))
	m.Sync(t.Context(), u.rack)
	_, err := offline.Import(bytes.NewReader(bundleOf(t, m, u.rack)), "")
	must(t, err)

	u.rack.OS.Version = "4593.2.6"
	_, err = offline.Sysexts(u.rack, u.rack.Machines[0])
	wantError(t, err, "built for Flatcar 4593.2.5")
	if warnings := fmt.Sprint(offline.Preflight(t.Context(), u.rack)); !strings.Contains(warnings, "built for Flatcar 4593.2.5") {
		t.Errorf("a dry run says %s", warnings)
	}
}

func TestAnOfficialSysextTravelsInABundle(t *testing.T) {
	u, m, offline := newUpstream(t), open(t, options(t)), airGapped(t)
	image := u.addZFS(t, "4593.2.5")
	if !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	_, err := offline.Import(bytes.NewReader(bundleOf(t, m, u.rack)), "")
	must(t, err)

	sysexts, err := offline.Sysexts(u.rack, u.rack.Machines[0])
	must(t, err)
	if _, body := served(offline, sysexts[0].Asset.URLPath()); body != string(image) ||
		sysexts[0].Path() != "/etc/flatcar/sysext/flatcar-zfs-4593.2.5.raw" {
		t.Errorf("got %+v, for %s", sysexts[0], sysexts[0].Path())
	}
	if _, body := served(offline, fmt.Sprintf("/assets/%x/f", sha256.Sum256([]byte("zfs update")))); body != "zfs update" {
		t.Errorf("the update payload is %q", body)
	}
}

func TestAnOfficialSysextIsVerified(t *testing.T) {
	for want, spoil := range map[string]func(*upstream){
		"bad signature":               func(u *upstream) { u.files[releaseDir+"flatcar-zfs.raw"] = []byte("forged") },
		"built for Flatcar 4459.2.0":  func(u *upstream) { u.addZFS(t, "4459.2.0") },
		"no official extension named": func(u *upstream) { u.rack.Sysexts = map[string]inventory.Extension{"zsf": {Official: true}} },
		"not the expected":            func(u *upstream) { u.files[releaseDir+"flatcar-zfs.gz"] = []byte("forged") },
	} {
		u, m := newUpstream(t), open(t, options(t))
		u.addZFS(t, "4593.2.5")
		spoil(u)
		if complete, status := m.Sync(t.Context(), u.rack), fmt.Sprint(m.Status(u.rack)); complete || !strings.Contains(status, want) {
			t.Errorf("%q is not in %s", want, status)
		}
	}
}

func TestABundleCannotForgeAnOfficialSysext(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	u.addZFS(t, "4593.2.5")
	m.Sync(t.Context(), u.rack)
	forged := takeApart(t, bundleOf(t, m, u.rack))
	forged.put(releaseOf(u.rack, inventory.AMD64).key("flatcar-zfs.raw"), "forged")
	_, err := airGapped(t).Import(forged.pack(), "")
	wantError(t, err, "bad signature")
}

// One wrong byte can have the squashfs library ask for terabytes, which ends the process.
func TestASysextThatHasRottedIsNotParsed(t *testing.T) {
	u, opts := newUpstream(t), options(t)
	image := squashed(t, tree{releaseFile + "alpha": anyOS}, nil)
	u.addSysext("alpha", image)
	open(t, opts).Sync(t.Context(), u.rack)

	m := open(t, opts)
	b, _ := blobs.Hash(bytes.NewReader(image))
	const modificationTime = 8 // in the superblock
	image[modificationTime]++
	must(t, os.WriteFile(m.store.Path(b.SHA256), image, 0o600))
	_, err := m.readSysext(b)
	wantError(t, err, "not the expected")
}
