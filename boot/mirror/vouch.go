package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// vouch holds each name in a bundle to whatever would have been checked had it been downloaded here.
func (in *arrival) vouch() error {
	for _, name := range slices.Sorted(maps.Keys(in.Names)) {
		if err := in.vouchFor(name, in.Names[name]); err != nil {
			return fmt.Errorf("%.300q: %w", name, err)
		}
	}
	return nil
}

func (in *arrival) vouchFor(name string, b blob) error {
	parts := strings.Split(name, "/")
	switch {
	case !fs.ValidPath(name) || len(parts) < 2:
		return errors.New("the name is not a plain path")
	case !shelf(in.open).whole(name, b):
		return errors.New("a part of it is missing")
	}
	switch parts[0] {
	case "flatcar":
		return in.vouchForRelease(name, parts[1], b)
	case "ipxe":
		if name != ipxeKey {
			return errors.New("this release pins another iPXE")
		}
		return hasSHA256(ipxeSHA256)(nil, b)
	case "sysext":
		if len(parts) > 2 {
			return hasSHA256(parts[1])(nil, b)
		}
	case "image":
		if len(parts) < 3 || in.Names[manifestKey(path.Join(parts[2:]...))] != b {
			return errors.New("it is not the image that its tag names")
		}
	case "manifest":
		if _, sum, byDigest := strings.Cut(name, "@sha256:"); byDigest {
			return hasSHA256(sum)(nil, b)
		}
	case "agent", "chart", "current", "loader", "update": // Nothing but the bundle vouches for these.
	default:
		return errors.New("this release knows no such kind of asset")
	}
	return nil
}

// vouchForRelease takes the fingerprint from the name, under which only a rack that pins that key looks.
func (in *arrival) vouchForRelease(name, fingerprint string, b blob) error {
	if file := path.Base(name); !slices.Contains(signedFiles, file) && !isOfficialImage(file) {
		if signed, isSignature := strings.CutSuffix(name, ".sig"); file == keyFile || isSignature && in.Names[signed] != (blob{}) {
			return nil // It is put to the test with what it signs.
		}
		return errors.New("it is no part of a release")
	}
	armored, keyErr := shelf(in.open).read(in.Names[path.Join(path.Dir(name), keyFile)])
	signature, signatureErr := shelf(in.open).read(in.Names[name+".sig"])
	if keyErr != nil || signatureErr != nil {
		return errors.New("it comes without its signature or the key")
	}
	key, err := pinnedKey(armored, fingerprint)
	if err != nil {
		return err
	}
	if err := in.store.checkRevocations(fingerprint, signature); err != nil {
		return err
	}
	file, err := in.open(b.SHA256)
	if err != nil {
		return err
	}
	defer file.Close()
	return signedBy(key, signature)(file, b)
}

// checkRevocations keeps a bundle from bringing a subkey back to life, with a copy of the key from before its end.
func (s *store) checkRevocations(fingerprint string, signature []byte) error {
	for name, b := range s.all() {
		if !strings.HasPrefix(name, "flatcar/"+fingerprint+"/") || path.Base(name) != keyFile {
			continue
		}
		armored, _ := shelf(s.open).read(b)
		if key, err := pinnedKey(armored, fingerprint); err == nil {
			if err := checkSigner(key, signature); errors.Is(err, errRevoked) {
				return err
			}
		}
	}
	return nil
}
