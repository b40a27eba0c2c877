package upstream

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

const updateFile = "flatcar_production_update.gz"

// addReleases serves each board's releases, signed by a subkey of a new key, whose
// fingerprint it returns. Like Flatcar's server, it redirects to a mirror.
// The last of the versions is the current one.
func addReleases(ctx context.Context, mux *http.ServeMux, versions []string, dirs map[string]string) (fingerprint string, err error) {
	key, err := openpgp.NewEntity("Pilotlight lab", "stand-in images", "", nil)
	if err != nil {
		return "", err
	}
	if err := key.AddSigningSubkey(nil); err != nil {
		return "", err
	}
	public, err := armorPublic(key)
	if err != nil {
		return "", err
	}
	mux.Handle("GET /key.asc", blob(public))

	for board, dir := range dirs {
		if dir == "" {
			continue
		}
		for _, name := range standin.ReleaseFiles {
			path := filepath.Join(dir, name)
			signature, err := sign(key, path)
			if err != nil {
				return "", err
			}
			mirror := "/mirror/" + board + "/" + name
			mux.Handle("GET "+mirror, file(path))
			for _, version := range versions {
				url := "/release/" + board + "/" + version + "/" + name
				mux.Handle("GET "+url, http.RedirectHandler(mirror, http.StatusFound))
				mux.Handle("GET "+url+".sig", blob(signature))
			}
		}
		for _, version := range versions {
			update, err := standin.Payload(version, board)
			if err != nil {
				return "", err
			}
			url := "/release/" + board + "/" + version + "/"
			addPayload(mux, url, updateFile, update)
			if err := addOfficialSysext(ctx, mux, key, url, version, board); err != nil {
				return "", err
			}
		}
		mux.Handle("GET /release/"+board+"/current/version.txt", blob(versionFile(versions[len(versions)-1])))
	}
	// Flatcar has this on its LTS server only. The lab has one server for every channel.
	mux.Handle("GET /release/lts-info", blob([]byte("3033:2022:unsupported\n3510:2023:unsupported\n4081:2024:supported\n")))
	return fmt.Sprintf("%X", key.PrimaryKey.Fingerprint), nil
}

// versionFile has the keys that Flatcar's build_image writes. The SDK's version is that of the series' first alpha.
func versionFile(version string) []byte {
	numbers := strings.Split(version, ".")
	return fmt.Appendf(nil, "FLATCAR_BUILD=%s\nFLATCAR_BRANCH=%s\nFLATCAR_PATCH=%s\nFLATCAR_VERSION=%s\nFLATCAR_VERSION_ID=%[4]s\n"+
		"FLATCAR_BUILD_ID=\"2026-08-13-1200\"\nFLATCAR_SDK_VERSION=%[1]s.0.0\n", numbers[0], numbers[1], numbers[2], version)
}

func addPayload(mux *http.ServeMux, dir, name string, payload []byte) {
	mux.Handle("GET "+dir+name, blob(payload))
	mux.Handle("GET "+dir+name+".sha256", blob(fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(payload), name)))
}

// addOfficialSysext serves a release's one official extension: the signed image, and the payload that updates it.
func addOfficialSysext(ctx context.Context, mux *http.ServeMux, key *openpgp.Entity, dir, version, board string) error {
	image, payload, err := standin.OfficialSysext(ctx, version, board)
	if err != nil {
		return err
	}
	var signature bytes.Buffer
	if err := openpgp.DetachSign(&signature, key, bytes.NewReader(image), nil); err != nil {
		return err
	}
	const name = "flatcar-" + standin.Official
	mux.Handle("GET "+dir+name+".raw", blob(image))
	mux.Handle("GET "+dir+name+".raw.sig", blob(signature.Bytes()))
	addPayload(mux, dir, name+".gz", payload)
	return nil
}

func armorPublic(key *openpgp.Entity) ([]byte, error) {
	var text bytes.Buffer
	w, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	if err != nil {
		return nil, err
	}
	if err := key.Serialize(w); err != nil {
		return nil, err
	}
	err = w.Close()
	return text.Bytes(), err
}

func sign(key *openpgp.Entity, path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var signature bytes.Buffer
	err = openpgp.DetachSign(&signature, key, f, nil)
	return signature.Bytes(), err
}
