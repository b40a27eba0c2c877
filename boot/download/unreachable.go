package download

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
)

// UnreachableError is an upstream that gave no answer at all.
type UnreachableError struct {
	Host    string
	setting string
	cause   error
}

func (e *UnreachableError) Error() string {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](e.cause); untrusted {
		return fmt.Sprintf("cannot trust %s (%v); add its CA to this host's trust store, or name a file with it in SSL_CERT_FILE",
			e.Host, e.cause)
	}
	return fmt.Sprintf("cannot reach %s (%v); check this host's network and HTTPS_PROXY, or set %s in the rack file to a mirror",
		e.Host, e.cause, e.setting)
}

// AsUnreachable recognises a failure to connect, and returns other errors as they are.
func AsUnreachable(err error, setting string) error {
	if limited, ok := errors.AsType[*rateLimitError](err); ok {
		return limited
	}
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok {
		return unreachable
	}
	request, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	host := request.URL
	if u, err := url.Parse(request.URL); err == nil {
		host = u.Host
	}
	// Port numbers would make every attempt's message a new one.
	cause := request.Err
	if dns, ok := errors.AsType[*net.DNSError](cause); ok {
		cause = errors.New("no address for that name")
		if dns.IsTimeout {
			cause = errors.New("no answer from DNS")
		}
	} else if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return &UnreachableError{host, setting, cause}
}
