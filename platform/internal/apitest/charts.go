package apitest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"github.com/pilotlight/pilotlight/inventory"
)

// Archive packs version 1.0.0 of a chart, from its files but for Chart.yaml.
func Archive(t testing.TB, name string, files map[string]string) []byte {
	t.Helper()
	tree := fstest.MapFS{name + "/Chart.yaml": {Data: []byte("{apiVersion: v2, version: 1.0.0, name: " + name + "}")}}
	for path, text := range files {
		tree[name+"/"+path] = &fstest.MapFile{Data: []byte(text)}
	}
	var tgz bytes.Buffer
	zipped := gzip.NewWriter(&tgz)
	archive := tar.NewWriter(zipped)
	if err := errors.Join(archive.AddFS(tree), archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return tgz.Bytes()
}

// ServeChart runs a Helm repository with one such archive, until the test ends or stop is called.
func ServeChart(t testing.TB, name string, tgz []byte) (_ inventory.Chart, stop func()) {
	files := http.NewServeMux()
	files.HandleFunc("/charts/index.yaml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "entries: {%s: [{version: 1.0.0, digest: %x, urls: [files/chart.tgz]}]}", name, sha256.Sum256(tgz))
	})
	files.HandleFunc("/charts/files/chart.tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(tgz) })
	server := httptest.NewServer(files)
	t.Cleanup(server.Close)
	return inventory.Chart{Repository: server.URL + "/charts", Name: name, Version: "1.0.0"}, server.Close
}

// CRD is the manifest of a namespaced kind that takes any field.
func CRD(group, kind, plural string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, group, kind, plural)
}
