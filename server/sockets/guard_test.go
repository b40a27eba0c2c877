package sockets

import (
	"io"
	"net"
	"net/netip"
	"testing"
)

func TestOneClientHasALimitAndGetsItsPlacesBack(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	refusals, accepted := make(chan bool), make(chan net.Conn)
	listener := MachineGuard(func(netip.Addr) bool { return true }, func() { refusals <- true }).Wrap(inner)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted <- conn
		}
	}()
	connect := func() net.Conn {
		client, err := net.Dial("tcp", inner.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close() })
		select {
		case conn := <-accepted:
			t.Cleanup(func() { conn.Close() })
			return conn
		case <-refusals:
			return nil
		}
	}

	first := connect()
	if _, ok := first.(io.ReaderFrom); !ok {
		t.Error("net/http would not use sendfile")
	}
	for range maxPerClient - 1 {
		connect()
	}
	if connect() != nil {
		t.Error("one too many was accepted")
	}
	first.Close()
	first.Close()
	if freed, over := connect(), connect(); freed == nil || over != nil {
		t.Error("closing one connection did not free exactly one place")
	}
}
