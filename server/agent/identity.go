package agent

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pilotlight/pilotlight/inventory"
)

// identity is the agent's key and certificate. The key is made on the live
// system and goes nowhere but the machine's own disk.
type identity struct {
	dir string
}

func (id identity) keyPath() string {
	return filepath.Join(id.dir, filepath.Base(inventory.AgentKeyPath))
}
func (id identity) certificatePath() string {
	return filepath.Join(id.dir, filepath.Base(inventory.AgentCertificatePath))
}

func (id identity) files() []string { return []string{id.keyPath(), id.certificatePath()} }

func (id identity) load() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(id.certificatePath(), id.keyPath())
}

// request returns a certificate request in DER. The key is stored first, so
// that an agent which restarts can repeat its enrolment.
func (id identity) request() ([]byte, error) {
	if err := os.MkdirAll(id.dir, 0o700); err != nil {
		return nil, err
	}
	keyPEM, _, err := keyutil.LoadOrGenerateKeyFile(id.keyPath())
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

func (id identity) save(der []byte) error {
	return renameio.WriteFile(id.certificatePath(), pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}), 0o644)
}
