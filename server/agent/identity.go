package agent

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"

	"github.com/google/renameio/v2"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pilotlight/pilotlight/inventory"
)

// loadIdentity returns the agent's key and certificate. The key is made on the
// live system and goes nowhere but the machine's own disk.
func (s system) loadIdentity() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(s.Path(inventory.AgentCertificatePath), s.Path(inventory.AgentKeyPath))
}

// certificateRequest returns a certificate request in DER. The key is stored first, so
// that an agent which restarts can repeat its enrolment.
func (s system) certificateRequest() ([]byte, error) {
	if err := os.MkdirAll(s.Path(inventory.AgentStateDir), 0o700); err != nil {
		return nil, err
	}
	keyPEM, _, err := keyutil.LoadOrGenerateKeyFile(s.Path(inventory.AgentKeyPath))
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

func (s system) saveCertificate(der []byte) error {
	text := pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
	return renameio.WriteFile(s.Path(inventory.AgentCertificatePath), text, 0o644)
}
