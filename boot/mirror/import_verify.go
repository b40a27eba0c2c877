package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// verify checks each name in a bundle as a download of it would have been checked.
func (in *stagedBundle) verify() error {
	for name, b := range collect.InOrder(in.Names) {
		if err := in.verifyName(name, b); err != nil {
			return fmt.Errorf("%.300q: %w", name, err)
		}
	}
	return nil
}

func (in *stagedBundle) verifyName(name string, b blobs.Blob) error {
	parts := strings.Split(name, "/")
	switch {
	case !fs.ValidPath(name) || len(parts) < 2:
		return errors.New("the name is not a plain path")
	case !isComplete(in.dir, name, b):
		return errors.New("a part of the asset is missing")
	}
	switch parts[0] {
	case "flatcar":
		return in.verifyReleaseFile(name, parts[1], b)
	case "ipxe":
		if name != ipxeKey {
			return errors.New("this release pins another iPXE")
		}
		return download.CheckSHA256(b.SHA256, ipxeSHA256)
	case "sysext":
		if len(parts) > 2 {
			return download.CheckSHA256(b.SHA256, parts[1])
		}
	case "image":
		if len(parts) < 3 || in.Names[manifestKey(path.Join(parts[2:]...))] != b {
			return errors.New("the image is not the one that its tag names")
		}
	case "manifest":
		if _, sum, byDigest := strings.Cut(name, "@sha256:"); byDigest {
			return download.CheckSHA256(b.SHA256, sum)
		}
	case "agent", "chart", "current", "loader", "update": // These have no signature or pin, so the bundle is trusted.
	default:
		return errors.New("this release knows no such kind of asset")
	}
	return nil
}

// verifyReleaseFile takes the fingerprint from the name, under which only a rack that pins that key looks.
func (in *stagedBundle) verifyReleaseFile(name, fingerprint string, b blobs.Blob) error {
	if file := path.Base(name); !slices.Contains(signedFiles, file) && !isOfficialImage(file) {
		if signed, isSignature := strings.CutSuffix(name, ".sig"); file == keyFile || isSignature && in.Names[signed] != (blobs.Blob{}) {
			return nil // It is checked together with the file that it signs.
		}
		return errors.New("the file is not part of a Flatcar release")
	}
	armored, keyErr := in.dir.ReadSmall(in.Names[path.Join(path.Dir(name), keyFile)])
	signature, signatureErr := in.dir.ReadSmall(in.Names[name+".sig"])
	if keyErr != nil || signatureErr != nil {
		return errors.New("the file comes without its signature or the key")
	}
	key, err := pinnedKey(armored, fingerprint)
	if err != nil {
		return err
	}
	if err := checkRevocations(in.store, fingerprint, signature); err != nil {
		return err
	}
	file, err := in.dir.Open(b.SHA256)
	if err != nil {
		return err
	}
	defer file.Close()
	return signedBy(key, signature)(file, b)
}

// checkRevocations keeps a bundle from bringing a subkey back to life, with a copy of the key from before its end.
func checkRevocations(store *blobs.Store, fingerprint string, signature []byte) error {
	for name, b := range store.Names() {
		if !strings.HasPrefix(name, "flatcar/"+fingerprint+"/") || path.Base(name) != keyFile {
			continue
		}
		armored, _ := store.ReadSmall(b)
		if key, err := pinnedKey(armored, fingerprint); err == nil {
			if err := checkSigner(key, signature); errors.Is(err, errRevoked) {
				return err
			}
		}
	}
	return nil
}
