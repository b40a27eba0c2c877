// Package pki makes and uses the keys that a cluster is built on.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// backdate lets a machine whose clock is somewhat behind accept a new certificate.
const backdate = time.Hour

// keyFile is how the keys are stored: in one file, so that all exist or none.
type keyFile struct {
	Format int `json:"format"`
	// Files holds PEM text, by kubeadm's paths below /etc/kubernetes/pki.
	Files         map[string]string `json:"files"`
	EncryptionKey []byte            `json:"encryptionKey"`
}

const keyFileFormat = 1

// Generate returns a new key file, with the three authorities and the service
// account key from which kubeadm derives all the rest.
func Generate() ([]byte, error) { return generate(nil) }

// generate lays the files that were brought over new ones.
func generate(brought map[string]string) ([]byte, error) {
	files := map[string]string{}
	for path, commonName := range map[string]string{"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"} {
		key, keyPEM, err := newKey()
		if err != nil {
			return nil, err
		}
		ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: commonName, NotBefore: time.Now().Add(-backdate)}, key)
		if err != nil {
			return nil, err
		}
		files[path+".key"], files[path+".crt"] = keyPEM, encode(cert.CertificateBlockType, ca.Raw)
	}

	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	files["sa.key"], files["sa.pub"] = keyPEM, encode(keyutil.PublicKeyBlockType, public)
	maps.Copy(files, brought)
	encryptionKey := make([]byte, 32)
	_, _ = rand.Read(encryptionKey) // It never returns an error.
	return json.MarshalIndent(keyFile{keyFileFormat, files, encryptionKey}, "", "  ")
}

// newKey makes the kind of key that kubeadm makes by default.
func newKey() (crypto.Signer, string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, "", err
	}
	return key, encode(keyutil.RSAPrivateKeyBlockType, x509.MarshalPKCS1PrivateKey(key)), nil
}

func encode(blockType string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

// Keys are a cluster's keys.
type Keys struct {
	files         map[string]string
	ca, etcdCA    tls.Certificate
	encryptionKey []byte
}

// Parse reads what [Generate] returned.
func Parse(content []byte) (*Keys, error) {
	var file keyFile
	if json.Unmarshal(content, &file) != nil {
		return nil, errors.New("the cluster's key file is damaged; restore it from a backup") // The parser's error could quote a key.
	}
	if file.Format != keyFileFormat {
		return nil, fmt.Errorf("the cluster's key file has format %d and this release reads format %d", file.Format, keyFileFormat)
	}
	ca, err := tls.X509KeyPair([]byte(file.Files["ca.crt"]), []byte(file.Files["ca.key"]))
	etcdCA, etcdErr := tls.X509KeyPair([]byte(file.Files["etcd/ca.crt"]), []byte(file.Files["etcd/ca.key"]))
	if err := errors.Join(err, etcdErr); err != nil {
		return nil, fmt.Errorf("the cluster's CA: %w", err)
	}
	return &Keys{file.Files, ca, etcdCA, file.EncryptionKey}, nil
}

// Files returns what a control plane needs in /etc/kubernetes/pki.
func (k *Keys) Files() map[string][]byte {
	files := map[string][]byte{}
	for path, text := range k.files {
		files[path] = []byte(text)
	}
	return files
}

// CA returns the cluster's CA certificate, in PEM.
func (k *Keys) CA() []byte { return []byte(k.files["ca.crt"]) }

// EtcdCA returns etcd's CA certificate, in PEM.
func (k *Keys) EtcdCA() []byte { return []byte(k.files["etcd/ca.crt"]) }

// EncryptionKey returns the 32 bytes that encrypt Secrets at rest.
func (k *Keys) EncryptionKey() []byte { return k.encryptionKey }
