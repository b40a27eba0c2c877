package inventory

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// readTrustedCAs leaves one certificate in each item, and none twice.
func (f *RackFile) readTrustedCAs() (problems Problems) {
	var all []string
	for i, text := range f.Rack.TrustedCAs {
		at, err := yamldoc.Item("trustedCAs", i), error(nil)
		if !strings.Contains(text, "-----BEGIN") {
			text, err = f.readBeside(text)
		}
		var certificates []string
		if err == nil {
			certificates, err = certificatesIn(text)
		}
		if err != nil {
			problems.Addf(at, "%v", err)
		} else if len(certificates) == 0 {
			problems.Addf(at, "holds no certificate; give the text of one in PEM, or the path of a file with it")
		}
		all = append(all, certificates...)
	}
	f.Rack.TrustedCAs = collect.Unique(all)
	return problems
}

// certificatesIn keeps nothing else, since a PEM file may hold a key too, and the rack is exported.
func certificatesIn(text string) (certificates []string, err error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("has a certificate that cannot be read: %w", err)
		}
		certificates = append(certificates, string(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})))
	}
	return certificates, nil
}
