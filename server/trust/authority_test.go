package trust

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"
)

func TestAnExtendedAuthorityIsStillTheOldOne(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	content, err := generateAuthority()
	must(err)
	ca, err := tls.X509KeyPair(content, content)
	must(err)
	in := func(years int) *x509.Certificate {
		certificate, err := extended(ca, time.Now().AddDate(years, 0, 0))
		must(err)
		return certificate
	}
	if !in(4).Equal(ca.Leaf) || in(6).Equal(ca.Leaf) || !in(6).Equal(in(7)) || in(30).NotAfter.Before(time.Now().AddDate(34, 0, 0)) {
		t.Fatalf("it ends on %s, %s, %s and %s", in(4).NotAfter, in(6).NotAfter, in(7).NotAfter, in(30).NotAfter)
	}

	later := Authority{ca: ca}
	later.ca.Leaf = in(12)
	der, err := later.SignAgent("w1", ca.Leaf.PublicKey)
	must(err)
	issued, err := x509.ParseCertificate(der)
	must(err)
	// An agent that has been off since before the old one ended judges as of its start.
	for root, at := range map[*x509.Certificate]time.Time{ca.Leaf: ca.Leaf.NotBefore, later.ca.Leaf: time.Now().AddDate(12, 0, 0)} {
		roots := x509.NewCertPool()
		roots.AddCert(root)
		_, err := issued.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at,
			KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		must(err)
	}
}
