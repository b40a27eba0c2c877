package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"k8s.io/client-go/util/cert"
)

// Any user of the appliance can listen on the daemon's port while the daemon is stopped.
// So the local daemon is always called by TLS, on loopback too, and must prove that it
// has the key of the data directory's authority before a request is sent.

// localTLS trusts the authority in caFile, and no other. isOwn is true of the data directory's file.
func localTLS(caFile string, isOwn bool) (*tls.Config, error) {
	authorities, err := cert.CertsFromFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot verify the daemon without its ca.crt (%w), so the token was not sent; "+
			"start the daemon, which writes that file", err)
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	for _, authority := range authorities {
		config.RootCAs.AddCert(authority)
	}
	if isOwn {
		// The daemon's certificate starts when its authority does, so a wrong clock locks nobody out.
		config.Time = func() time.Time { return authorities[0].NotBefore }
	}
	return config, nil
}

// remoteTLS trusts the system's authorities, and those in caFile.
func remoteTLS(caFile string, required bool) (*tls.Config, error) {
	authority, err := os.ReadFile(caFile)
	if err != nil && required {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(authority) && required {
		return nil, fmt.Errorf("%s holds no certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// withTLS returns the https URL of the same port.
func withTLS(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" {
		return address
	}
	u.Scheme = "https"
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), "80")
	}
	return u.String()
}

func onLoopback(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

// unverified reports whether something answered, and could not prove who it is.
func unverified(err error) bool {
	return errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)) ||
		errors.As(err, new(*tls.CertificateVerificationError))
}
