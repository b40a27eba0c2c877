package accept

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	clusterNames = []string{
		"flatcar/F88C/amd64-usr/4593.2.5/flatcar_production_pxe.vmlinuz",
		"flatcar/F88C/arm64-usr/4459.2.0/flatcar_production_pxe.vmlinuz",
		"sysext/kubernetes-v1.35.4-x86-64.raw",
		"sysext/keepalived-v2.3.1-x86-64.raw",
	}
	defaultNames = append([]string{
		"chart/pilotlight.internal/charts/dc0335a21dfe/cilium/1.19.6",
		"chart/pilotlight.internal/charts/000000000000/metallb/0.16.1",
		"chart/pilotlight.internal/charts/111111111111/cert-manager/v1.20.3",
		"image/amd64/" + defaultFeatures.TestImage,
		"ipxe/v2.0.0",
	}, clusterNames...)
)

// bundleOf returns a bundle in which every name stands for one file.
func bundleOf(t *testing.T, names ...string) []byte {
	table := map[string]entry{}
	for _, name := range names {
		table[name] = entry{"abc"}
	}
	text, err := json.Marshal(struct{ Names map[string]entry }{table})
	var bundle bytes.Buffer
	archive := tar.NewWriter(&bundle)
	for _, member := range [][2]string{{"bundle.json", string(text)}, {"sha256/123", "other"}, {"sha256/abc", "kernel"}, {"sha256/def", strings.Repeat("x", 10_000)}} {
		headerErr := archive.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))})
		_, writeErr := archive.Write([]byte(member[1]))
		err = errors.Join(err, headerErr, writeErr)
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return bundle.Bytes()
}

func runWith(t *testing.T, bundle []byte) *run {
	r := &run{Scratch: t.TempDir()}
	r.Bundle = filepath.Join(r.Scratch, "test.bundle")
	if err := os.WriteFile(r.Bundle, bundle, 0o600); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestABundleTellsWhatRackItIsFor(t *testing.T) {
	plain := bundleOf(t, defaultNames...)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	if _, err := zipper.Write(plain); errors.Join(err, zipper.Close()) != nil {
		t.Fatal("gzip failed")
	}
	for _, bundle := range [][]byte{plain, zipped.Bytes()} {
		r := runWith(t, bundle)
		if err := r.readBundle(); err != nil {
			t.Fatal(err)
		}
		c := r.Contents
		if c.Features != defaultFeatures || c.Versions != (Versions{Flatcar: "4593.2.5", Kubernetes: "1.35.4"}) || c.Fingerprint != "F88C" ||
			c.IPXE != "v2.0.0" {
			t.Errorf("got %+v", c)
		}
		if c.SHA256 != fmt.Sprintf("%x", sha256.Sum256(bundle)) || c.Size != int64(len(bundle)) {
			t.Errorf("got %d bytes with the SHA-256 %s", c.Size, c.SHA256)
		}
		if kernel, err := os.ReadFile(r.kernelFile()); string(kernel) != "kernel" {
			t.Errorf("the kernel is %q: %v", kernel, err)
		}
	}
}

func TestAnUnusableBundleIsRefused(t *testing.T) {
	for want, bundle := range map[string][]byte{
		"is not a file that":          []byte("kind: Rack"),
		"lacks Flatcar or Kubernetes": bundleOf(t, clusterNames[0]),
		"read its kernel":             bundleOf(t, clusterNames...)[:1600],
	} {
		if err := runWith(t, bundle).readBundle(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestABundleFromTheRealUpstreamsExcusesNoCheck(t *testing.T) {
	for missing := range 4 {
		r := runWith(t, bundleOf(t, slices.Delete(slices.Clone(defaultNames), missing, missing+1)...))
		if err := r.readBundle(); err != nil {
			t.Errorf("a ready bundle without %s: %v", defaultNames[missing], err)
		}
		r.Report.add(result{Claim: bundleMade, Outcome: passed})
		if r.readBundle() == nil {
			t.Errorf("a bundle that was made without %s passes", defaultNames[missing])
		}
	}
}
