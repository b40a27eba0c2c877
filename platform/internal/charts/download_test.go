package charts

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	helmregistry "helm.sh/helm/v4/pkg/registry"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

// registryWith has Helm's own client push an archive to a new registry.
func registryWith(t *testing.T, path string, tgz []byte) (handler http.Handler, host string) {
	t.Helper()
	handler = registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	host = server.Listener.Addr().String()
	client, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(), helmregistry.ClientOptCredentialsFile(t.TempDir()+"/config.json"))
	if err == nil {
		_, err = client.Push(tgz, host+"/"+path+":1.0.0", helmregistry.PushOptStrictMode(false))
	}
	if err != nil {
		t.Fatal(err)
	}
	return handler, host
}

func TestDownload(t *testing.T) {
	tgz := apitest.Archive(t, "app", nil)
	listed, _ := apitest.ServeChart(t, "app", tgz)
	misnamed, _ := apitest.ServeChart(t, "other", tgz)
	page, _ := apitest.ServeChart(t, "app", []byte("<html>Sign in</html>"))
	huge, _ := apitest.ServeChart(t, "app", make([]byte, maxArchiveBytes+1))
	_, host := registryWith(t, "team/app", tgz)
	withIndex := func(text string) inventory.Chart {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
		t.Cleanup(server.Close)
		return inventory.Chart{Repository: server.URL, Name: "app", Version: "1.0.0"}
	}
	app := func(repository, version string) inventory.Chart {
		return inventory.Chart{Repository: repository, Name: "app", Version: version}
	}

	for chart, want := range map[inventory.Chart]string{
		listed:                                 "",
		app(listed.Repository+"/", "v1.0.0"):   "",
		app("oci://"+host+"/team", "1.0.0"):    "",
		app("oci://"+host+"/team", "2.0.0"):    "MANIFEST_UNKNOWN",
		app(listed.Repository, "2.0.0"):        "does not list chart app 2.0.0",
		app(listed.Repository+"/not", "1.0.0"): "404 Not Found",
		misnamed:                               "sent app 1.0.0 instead of",
		page:                                   "is not a Helm chart",
		huge:                                   "over the limit of 8 MiB",
		withIndex("<html>Sign in</html>"):      "is not a Helm repository's index",

		withIndex(`entries: {app: [{version: 1.0.0, urls: ["oci://` + host + `/team/app:1.0.0"]}]}`):                      "",
		withIndex(`entries: {app: [{version: 1.0.0, digest: abc, urls: ["` + listed.Repository + `/files/chart.tgz"]}]}`): "its index says abc",
	} {
		got, _, err := Download(t.Context(), chart)
		if want == "" && !bytes.Equal(got, tgz) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%#v: got %d bytes and %v, want %q", chart, len(got), err, want)
		}
	}
}

func TestTheLibraryAsksAMirrorThatItCanVerifyFirst(t *testing.T) {
	from := func(origin string) []byte {
		return apitest.Archive(t, "app", map[string]string{"values.yaml": "from: " + origin})
	}
	chart, stopRepository := apitest.ServeChart(t, "app", from("repository"))
	handler, plainHost := registryWith(t, chart.MirrorPath(), from("mirror"))
	mirror := httptest.NewTLSServer(handler)
	defer mirror.Close()
	host, ca := mirror.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw}))

	for cluster, want := range map[Cluster]string{
		{Mirror: host, MirrorCA: ca}:      "mirror",
		{Mirror: host}:                    "repository",
		{Mirror: plainHost, MirrorCA: ca}: "repository",
		{}:                                "repository",
	} {
		if loaded, err := NewLibrary(nil, cluster).Remote(chart).Load(t.Context()); err != nil || loaded.Values["from"] != want {
			t.Errorf("with the mirror %q: got %v, %v; want the %s's", cluster.Mirror, loaded, err, want)
		}
	}
	stopRepository()
	_, err := NewLibrary(nil, Cluster{Mirror: host}).Remote(chart).Load(t.Context())
	if err == nil || !strings.Contains(err.Error(), "unknown authority") || !strings.Contains(err.Error(), "connection refused") {
		t.Errorf("got %v, want both causes", err)
	}
}

func TestALargeIndexIsCutDownToOneEntry(t *testing.T) {
	others := strings.Repeat("  - urls:\n    - other.tgz\n    version: 0.9.0\n", 30_000)
	const wanted = "  - description: |\n      two\n\n      lines\n    urls:\n    - app.tgz\n    version: v1.0.0\n"
	text := "apiVersion: v1\nentries:\n  another:\n" + wanted + "  app:\n" + others + wanted + "  last:\n" + wanted + "generated: now\n"
	if got := string(abridged([]byte(text), inventory.Chart{Name: "app", Version: "1.0.0"})); got != "entries:\n  app:\n"+wanted {
		t.Errorf("got %.500s", got)
	}
}
