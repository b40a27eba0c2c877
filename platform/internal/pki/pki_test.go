package pki

import (
	"crypto/ecdh"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeys(t *testing.T) *Keys {
	content, err := Generate()
	must(t, err)
	keys, err := Parse(content)
	must(t, err)
	return keys
}

func TestKubeadmBuildsOnTheKeys(t *testing.T) {
	dir := t.TempDir()
	for name, content := range newKeys(t).Files() {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	output, err := exec.Command(apitest.Program(t, "kubeadm"), "init", "phase", "certs", "all",
		"--cert-dir", dir, "--kubernetes-version", "v1.34.3", "--apiserver-advertise-address", "192.0.2.11").CombinedOutput()
	for _, want := range []string{"existing ca cert", "existing front-proxy-ca cert", "existing etcd/ca cert", `existing "sa" key`} {
		if err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("kubeadm did not use the %s: %v\n%s", want, err, output)
		}
	}
}

func TestAUserExpires(t *testing.T) {
	keys := newKeys(t)
	user, err := keys.User("ops", nil, time.Hour)
	must(t, err)
	pair, err := tls.X509KeyPair(user.Certificate, user.Key)
	must(t, err)
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	options.Roots.AppendCertsFromPEM(keys.CA())
	_, err = pair.Leaf.Verify(options)
	must(t, err)
	options.CurrentTime = time.Now().Add(2 * time.Hour)
	if _, err := pair.Leaf.Verify(options); err == nil {
		t.Error("it is valid after its lifetime")
	}
}

func TestAdopt(t *testing.T) {
	own := newKeys(t).Files()
	dir := func(namesAndSources ...string) fstest.MapFS {
		files := fstest.MapFS{}
		for i := 0; i < len(namesAndSources); i += 2 {
			files[namesAndSources[i]] = &fstest.MapFile{Data: own[namesAndSources[i+1]]}
		}
		return files
	}
	exchangeOnly, err := ecdh.X25519().GenerateKey(rand.Reader)
	must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(exchangeOnly)
	must(t, err)
	own["x25519.key"] = []byte(encode("PRIVATE KEY", der))

	content, err := Adopt(dir("master/ca.crt", "ca.crt", "master/ca.key", "ca.key", "sa.pub", "sa.pub", "sa.key", "sa.key"))
	must(t, err)
	keys, err := Parse(content)
	must(t, err)
	if string(keys.CA()) != string(own["ca.crt"]) || string(keys.EtcdCA()) == string(own["etcd/ca.crt"]) || len(keys.EncryptionKey()) != 32 {
		t.Error("it should keep what was brought, and generate the rest")
	}

	for want, files := range map[string]fstest.MapFS{
		"has none of":                    dir(),
		"only one of ca.crt and ca.key":  dir("ca.crt", "ca.crt"),
		"does not match":                 dir("ca.crt", "ca.crt", "ca.key", "etcd/ca.key"),
		"does not match the private key": dir("sa.pub", "sa.pub", "sa.key", "ca.key"),
		"cannot sign":                    dir("sa.pub", "sa.pub", "sa.key", "x25519.key"),
	} {
		if _, err := Adopt(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
