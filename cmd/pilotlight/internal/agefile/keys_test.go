package agefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPassphraseFileIsReadHoweverItWasSaved(t *testing.T) {
	for content, want := range map[string]string{
		"pâss word":                   "pâss word",
		"\ufeffpâss word \r\n\r\n":    "pâss word",
		"\xff\xfep\x00\xe2\x00\n\x00": "pâ",
		"p\xe2ss\n":                   "not text in UTF-8",
		" \n":                         "has 0 lines",
		"one\rtwo\n":                  "has 2 lines",
	} {
		path := filepath.Join(t.TempDir(), "passphrase")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadPassphrase(path); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %q and %v, want %q", content, got, err, want)
		}
	}
}
