// Package trust holds the appliance's own credentials: the certificate
// authority that machines trust, and the operators' tokens.
package trust

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
)

const (
	authorityKey   = "appliance.pem"
	extensionYears = 5
)

// Authority signs the appliance's server certificates and the agents' client
// certificates. They all share its own span, so an agent with a wrong clock
// can still tell the appliance by checking at the start of that span.
type Authority struct {
	ca         tls.Certificate
	chartToken string
}

// OpenAuthority loads the authority, which it creates for a new store.
func OpenAuthority(db *store.Store) (*Authority, error) {
	content, err := db.Key(authorityKey, generateAuthority)
	if err != nil {
		return nil, err
	}
	ca, err := tls.X509KeyPair(content, content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", db.KeyPath(authorityKey), err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	token, err := hkdf.Key(sha256.New, key, nil, "pilotlight chart token", sha256.Size)
	if err != nil {
		return nil, err
	}
	ca.Leaf, err = extended(ca, time.Now())
	return &Authority{ca, hex.EncodeToString(token)}, err
}

// extended returns the authority's certificate with its end moved on, by whole
// steps, until a step or more is left. The key and name stay, so whatever trusts
// the old one accepts what the new one signs. It is the same at every start, and is not stored.
func extended(ca tls.Certificate, now time.Time) (*x509.Certificate, error) {
	template := *ca.Leaf
	for !now.Before(renewalOf(&template)) {
		template.NotAfter = template.NotAfter.AddDate(extensionYears, 0, 0)
	}
	if template.NotAfter.Equal(ca.Leaf.NotAfter) {
		return ca.Leaf, nil
	}
	template.SerialNumber = big.NewInt(template.NotAfter.Unix())
	// With no source of randomness, the signature is deterministic.
	der, err := x509.CreateCertificate(nil, &template, &template, ca.Leaf.PublicKey, ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func renewalOf(ca *x509.Certificate) time.Time { return ca.NotAfter.AddDate(-extensionYears, 0, 0) }

func generateAuthority() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "pilotlight", NotBefore: time.Now().Add(-24 * time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return append(certificatePEM(ca), keyPEM...), err
}

func certificatePEM(c *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: c.Raw})
}

// PEM returns the authority's certificate.
func (a *Authority) PEM() []byte { return certificatePEM(a.ca.Leaf) }

// ChartToken lets the cluster's Package operator read the charts that were fetched with
// a login. It is derived from the authority's key, so there is nothing more to store or back up.
func (a *Authority) ChartToken() string { return a.chartToken }

// Certificate describes the authority, with which all that it has signed expires.
func (a *Authority) Certificate() inventory.Certificate {
	return inventory.Certificate{
		Name: "appliance authority", NotBefore: a.ca.Leaf.NotBefore, NotAfter: a.ca.Leaf.NotAfter, RenewAt: renewalOf(a.ca.Leaf),
	}
}

// SignAgent returns a client certificate, in DER, for a machine's agent. It
// counts only while the inventory names the same key.
func (a *Authority) SignAgent(machine string, key crypto.PublicKey) ([]byte, error) {
	return a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: machine}}, x509.ExtKeyUsageClientAuth, key)
}

// ServerConfig returns TLS settings with a new certificate for the hosts, which
// are names or addresses. A client's certificate is optional, but is verified.
func (a *Authority) ServerConfig(hosts ...string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "pilotlight appliance"}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := a.sign(template, x509.ExtKeyUsageServerAuth, key.Public())
	if err != nil {
		return nil, err
	}
	agents := x509.NewCertPool()
	agents.AddCert(a.ca.Leaf)
	return &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ClientAuth:   tls.VerifyClientCertIfGiven,
		ClientCAs:    agents,
		// The inventory says which key speaks for a machine, so one that was off past its certificate's end can get another.
		Time: func() time.Time { return a.ca.Leaf.NotBefore },
	}, nil
}

func (a *Authority) sign(template *x509.Certificate, usage x509.ExtKeyUsage, key crypto.PublicKey) ([]byte, error) {
	template.NotBefore, template.NotAfter = a.ca.Leaf.NotBefore, a.ca.Leaf.NotAfter
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{usage}
	return x509.CreateCertificate(rand.Reader, template, a.ca.Leaf, key, a.ca.PrivateKey)
}
