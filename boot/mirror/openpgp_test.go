package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/pilotlight/pilotlight/boot/blobs"
)

func TestSignaturesAreJudgedAtSigningTime(t *testing.T) {
	const content, year = "release", 365 * 24 * time.Hour
	created := time.Now().Add(-3 * year)
	verify := func(key *openpgp.Entity, signature []byte, content string) error {
		return signedBy(key, signature)(strings.NewReader(content), blobs.Blob{})
	}

	key := newKey(t, created, year)
	inTime := sign(t, key, content, created.Add(time.Hour))
	must(t, verify(key, inTime, content))
	wantError(t, verify(key, inTime, "other"), "bad signature")

	// Signed while the subkey claimed a longer life than it is published with.
	subkey := &key.Subkeys[len(key.Subkeys)-1]
	published := subkey.Sig.KeyLifetimeSecs
	subkey.Sig.KeyLifetimeSecs = nil
	late := sign(t, key, content, created.Add(2*year))
	subkey.Sig.KeyLifetimeSecs = published
	wantError(t, verify(key, late, content), "expired")

	must(t, key.RevokeSubkey(subkey, packet.KeySuperseded, "", at(created.Add(2*year))))
	wantError(t, verify(key, inTime, content), "revoked")
}

func TestTheRightSubkeysOfFlatcarsKeyAreBelieved(t *testing.T) {
	corpus := os.Getenv("PILOTLIGHT_CORPUS")
	if corpus == "" {
		t.Skip("PILOTLIGHT_CORPUS does not name a folder with flatcar-signing-key.asc")
	}
	text, err := os.ReadFile(filepath.Join(corpus, "flatcar-signing-key.asc"))
	must(t, err)
	key, err := pinnedKey(text, flatcarFingerprint)
	must(t, err)

	// The private keys are Flatcar's, so each signature has a real issuer and date, and nothing to verify.
	for _, c := range []struct {
		subkey uint64
		year   int
		want   string
	}{
		{0x32DA80F91EF52974, 2026, ""},
		{0x32DA80F91EF52974, 2028, "after the subkey had expired"},
		{0x85F7C8868837E271, 2024, ""},
		{0x85F7C8868837E271, 2026, "after the subkey had expired"},
		{0xB51DE377064D542D, 2018, "revoked"},
		{0x603443A1D0FC498C, 2018, "revoked"},
		{0x0123456789ABCDEF, 2026, "not signed by the key"},
	} {
		err := checkSignerValidity(key,
			&packet.Signature{IssuerKeyId: &c.subkey, CreationTime: time.Date(c.year, 6, 1, 0, 0, 0, 0, time.UTC)})
		if c.want == "" {
			must(t, err)
		} else {
			wantError(t, err, c.want)
		}
	}
}

func TestANewSubkeyNeedsNoNewRelease(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	must(t, u.key.AddSigningSubkey(at(time.Now().Add(-time.Minute))))
	u.files[releaseDir+imageFile+".sig"] = sign(t, u.key, releaseDir+imageFile, time.Now())
	if m.Sync(t.Context(), u.rack) {
		t.Error("a subkey that is not published was believed")
	}
	if u.files["/key.asc"] = armored(t, u.key); !m.Sync(t.Context(), u.rack) {
		t.Error(m.Status(u.rack))
	}
}
