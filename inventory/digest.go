package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

func DigestOf(value any) string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(value)
	return hex.EncodeToString(digest.Sum(nil)[:8])
}
