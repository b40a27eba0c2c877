package server

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

// damageNewestMetaPage flips a bit in the checksum of the one with the higher transaction number.
func damageNewestMetaPage(t *testing.T, path string) {
	const txidAt, checksumAt = 64, 72
	file, err := os.ReadFile(path)
	must(t, err)
	newest := file
	if other := file[os.Getpagesize():]; binary.NativeEndian.Uint64(other[txidAt:]) > binary.NativeEndian.Uint64(file[txidAt:]) {
		newest = other
	}
	newest[checksumAt] ^= 1
	must(t, os.WriteFile(path, file, 0o600))
}

func TestALostTransactionIsReported(t *testing.T) {
	if !isolated(t) {
		return
	}
	const notice = "damaged meta page"
	r := newRack(t)
	reported := func() bool {
		status, err := r.Status(t.Context())
		must(t, err)
		return strings.Contains(strings.Join(status.Notices, "\n"), notice)
	}
	r.start().start()
	if reported() {
		t.Error("a sound database is reported as damaged")
	}
	_, err := r.MakeToken(t.Context(), "wall", inventory.ReadOnly)
	must(t, err)
	r.stop()
	damageNewestMetaPage(t, filepath.Join(r.opts.DataDir, "inventory.db"))

	var log bytes.Buffer
	r.opts.Log = slog.New(slog.NewTextHandler(&log, nil))
	for _, start := range []string{"first", "second"} {
		if r.start(); !reported() {
			t.Errorf("the status says nothing after the %s start", start)
		}
	}
	if r.stop(); !strings.Contains(log.String(), notice) {
		t.Errorf("the log says nothing:\n%s", &log)
	}
}
