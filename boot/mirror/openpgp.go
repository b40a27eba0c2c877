package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// revokedSubkeys are Flatcar's. They are refused even by a copy of the key from before their end.
var revokedSubkeys = []uint64{0xB51DE377064D542D, 0x603443A1D0FC498C}

var errRevoked = errors.New("signed by the revoked subkey")

// pinnedKey picks the key with that fingerprint out of an armored key block.
func pinnedKey(armored []byte, fingerprint string) (*openpgp.Entity, error) {
	keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(armored))
	if err != nil {
		return nil, fmt.Errorf("not an OpenPGP public key: %w", err)
	}
	isPinned := func(key *openpgp.Entity) bool { return fmt.Sprintf("%X", key.PrimaryKey.Fingerprint) == fingerprint }
	if key, found := collect.Find(keys, isPinned); found {
		return key, nil
	}
	return nil, fmt.Errorf("holds no key with the pinned fingerprint %s", fingerprint)
}

// signedBy verifies a detached signature.
func signedBy(key *openpgp.Entity, signature []byte) blobs.Verifier {
	return func(content io.Reader, _ blobs.Blob) error {
		sig, _, err := openpgp.VerifyDetachedSignature(openpgp.EntityList{key}, content, bytes.NewReader(signature), nil)
		switch {
		case err == nil, errors.Is(err, pgperrors.ErrKeyExpired):
			// The library judges the subkey as of today, once the signature itself has passed.
			return checkSignerValidity(key, sig)
		case errors.Is(err, pgperrors.ErrUnknownIssuer):
			return fmt.Errorf("not signed by the key %X", key.PrimaryKey.Fingerprint)
		case errors.Is(err, pgperrors.ErrSignatureExpired):
			return fmt.Errorf("signature refused, so check this host's clock: %w", err)
		}
		return fmt.Errorf("bad signature: %w", err)
	}
}

// checkSigner is as much of signedBy as can be done without the file.
func checkSigner(key *openpgp.Entity, signature []byte) error {
	read, err := packet.Read(bytes.NewReader(signature))
	sig, isSignature := read.(*packet.Signature)
	if err != nil || !isSignature || sig.IssuerKeyId == nil {
		return errors.New("the .sig file is not a binary OpenPGP signature")
	}
	return checkSignerValidity(key, sig)
}

// checkSignerValidity refuses a revoked subkey outright. An expired one is still good for
// what it signed in its time: releases outlive the subkeys that signed them.
func checkSignerValidity(key *openpgp.Entity, sig *packet.Signature) error {
	signers := openpgp.EntityList{key}.KeysByIdUsage(*sig.IssuerKeyId, packet.KeyFlagSign)
	if len(signers) == 0 {
		return fmt.Errorf("not signed by the key %X", key.PrimaryKey.Fingerprint)
	}
	primarySignature, _ := key.PrimarySelfSignature()
	switch signer := signers[0]; {
	case len(signer.Revocations) > 0 || len(key.Revocations) > 0 || slices.Contains(revokedSubkeys, *sig.IssuerKeyId):
		return fmt.Errorf("%w %X", errRevoked, *sig.IssuerKeyId)
	case signer.PublicKey.KeyExpired(signer.SelfSignature, sig.CreationTime),
		key.PrimaryKey.KeyExpired(primarySignature, sig.CreationTime):
		return fmt.Errorf("signed by the subkey %X after the subkey had expired", *sig.IssuerKeyId)
	}
	return nil
}
