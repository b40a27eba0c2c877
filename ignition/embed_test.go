package ignition

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// web answers downloads from a map, and notes them.
type web struct {
	pages map[string]string
	asked []Download
}

func (w *web) fetch(d Download) ([]byte, error) {
	w.asked = append(w.asked, d)
	if page, found := w.pages[d.URL]; found {
		return []byte(page), nil
	}
	return nil, errors.New("not found")
}

func (w *web) embed(t *testing.T, body string) ([]byte, error) {
	n := nodeWith(t, "butane: a.bu", "a.bu", header+body)
	config, err := Disk(n)
	if err != nil {
		t.Fatal(err)
	}
	return Embed(protocol.InstallStep{Ignition: config, Reserved: Reserved(n), Disk: inventory.Disk{Path: "/dev/sda"}}, w.fetch)
}

func TestEmbeddingLeavesNothingRemote(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err := zip.Write([]byte("plain"))
	if err := errors.Join(err, zip.Close()); err != nil {
		t.Fatal(err)
	}
	w := &web{pages: map[string]string{
		"http://h/ca":    "PEM",
		"https://h/gz":   packed.String(),
		"https://h/more": `{"ignition": {"version": "3.0.0"}, "storage": {"files": [{"path": "/b", "contents": {"source": "https://h/b"}}]}}`,
		"https://h/b":    "from the merged config",
	}}
	encoded, err := w.embed(t, fmt.Sprintf(`ignition:
  security: {tls: {certificate_authorities: [{source: "http://h/ca"}]}}
  config: {merge: [{source: "https://h/more"}]}
storage:
  files:
    - path: /a
      contents: {source: "https://h/gz", compression: gzip, http_headers: [{name: Token, value: t}], verification: {hash: sha256-%x}}`,
		sha256.Sum256([]byte("plain"))))

	config := parser(t)(encoded, err)
	if config.files["/a"] != packed.String() || config.files["/b"] != "from the merged config" || strings.Contains(string(encoded), "://h/") {
		t.Errorf("got %s", encoded)
	}
	if gz := w.asked[2]; len(w.asked) != 4 || gz.Header.Get("Token") != "t" || string(gz.CAs[0]) != "PEM" {
		t.Errorf("asked for %+v", w.asked)
	}
}

func TestWhatCannotBeEmbedded(t *testing.T) {
	w := &web{pages: map[string]string{
		"http://h/a":    "tampered",
		"http://h/loop": `{"ignition": {"version": "3.4.0", "config": {"merge": [{"source": "http://h/loop"}]}}}`,
		"http://h/ours": `{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/flatcar/update.conf"}]}}`,
		"http://h/disk": `{"ignition": {"version": "3.4.0"}, "storage": {"disks": [{"device": "/dev/sda", "wipeTable": true}]}}`,
		"http://h/root": `{"ignition": {"version": "3.4.0"}, "storage": {"filesystems": [{"device": "/dev/disk/by-label/ROOT", "format": "xfs"}]}}`,
	}}
	for body, want := range map[string]string{
		`storage: {files: [{path: /a, contents: {source: "http://me:pw@h/absent?key=1"}}]}`: "http://h/absent: not found",
		`storage: {files: [{path: /a, contents: {source: "http://h/a", verification: {hash: sha256-` + strings.Repeat("0",
			64) + `}}}]}`: "not the expected",
		`ignition: {config: {merge: [{source: "http://h/loop"}]}}`: "10 deep",
		`ignition: {config: {merge: [{source: "http://h/ours"}]}}`: "Pilotlight's own",
		`ignition: {config: {merge: [{source: "http://h/disk"}]}}`: "Flatcar is installed to",
		`ignition: {config: {replace: {source: "http://h/root"}}}`: "this reformats",
	} {
		if _, err := w.embed(t, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
