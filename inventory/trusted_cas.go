package inventory

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// readTrustedCAs leaves one certificate in each item, and none twice.
func (f *secretReader) readTrustedCAs() {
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
			f.Addf(at, "%v", err)
		} else if len(certificates) == 0 {
			f.Addf(at, "holds no certificate; give the text of one in PEM, or the path of a file with it")
		}
		all = append(all, certificates...)
	}
	f.Rack.TrustedCAs = collect.Unique(all)
}

// readCA takes the fields ca and caFile below at, and returns the certificates.
func (f *secretReader) readCA(at, text, file string) string {
	field, err := "ca", error(nil)
	switch {
	case text+file == "":
		return ""
	case text != "" && file != "":
		field, err = "caFile", errors.New("cannot be used with ca; keep one")
	case file != "":
		field = "caFile"
		text, err = f.readBeside(file)
	}
	certificates, malformed := certificatesIn(text)
	if err = cmp.Or(err, malformed); err != nil {
		f.Addf(at+field, "%v", err)
		return ""
	} else if len(certificates) == 0 {
		f.Addf(at+field, "holds no certificate in PEM; ca takes that text, and caFile the path of a file with it")
	}
	return strings.Join(certificates, "")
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
