package sockets

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
)

// tlsHandshake is the first byte of a TLS connection (RFC 8446, section 5.1), and of no HTTP request.
const tlsHandshake = 22

// OptionalTLS returns a listener whose clients may speak TLS or plain text. The client must speak first.
func OptionalTLS(listener net.Listener, config *tls.Config) net.Listener {
	return optionalTLSListener{listener, config}
}

type optionalTLSListener struct {
	net.Listener
	config *tls.Config
}

// Accept leaves the choice to the first read, so that a silent client holds up no other.
func (l optionalTLSListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return optionalTLSConn{conn, sync.OnceValue(func() net.Conn {
		plain := bufferedConn{conn, bufio.NewReader(conn)}
		if first, err := plain.reader.Peek(1); err == nil && first[0] == tlsHandshake {
			return tls.Server(plain, l.config)
		}
		return plain
	})}, nil
}

type optionalTLSConn struct {
	net.Conn
	stream func() net.Conn
}

func (c optionalTLSConn) Read(p []byte) (int, error)  { return c.stream().Read(p) }
func (c optionalTLSConn) Write(p []byte) (int, error) { return c.stream().Write(p) }

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c optionalTLSConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return nil
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
