package ntp

import (
	"bytes"
	"context"
	"encoding/hex"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// request has the flags, a poll of 2^6 seconds and an eight-byte nonce.
func request(flags byte, nonce string) []byte {
	packet := make([]byte, headerBytes)
	packet[0], packet[2] = flags, 6
	copy(packet[40:], nonce)
	return packet
}

func TestReplyOnTheWire(t *testing.T) {
	received := time.Date(2026, 1, 1, 0, 0, 0, 250e6, time.UTC)
	// The client's own leap indicator says that it is not synchronised.
	got := answer(request(0b11_100_011, "\x01\x02\x03\x04\x05\x06\x07\x08"), received, received.Add(250*time.Millisecond))
	want := strings.Join([]string{
		"240a06ec", "00000000", "0000028f", "7f7f0101",
		"ed00378000000000", "0102030405060708", "ed00378040000000", "ed00378080000000",
	}, "")
	if hex.EncodeToString(got) != want {
		t.Errorf("got  %x\nwant %s", got, want)
	}
}

func TestTimestampsWrapIn2036(t *testing.T) {
	if got := timestampOf(time.Date(2036, 2, 7, 6, 28, 17, 0, time.UTC)); got != 1<<32 {
		t.Errorf("got %#x, want second 1 of the next era", got)
	}
}

func TestOnlyClientsOfVersions1To4AreAnswered(t *testing.T) {
	want := map[byte]byte{0o13: 0o14, 0o23: 0o24, 0o33: 0o34, 0o43: 0o44}
	for flags := range byte(0o100) {
		var got byte
		if reply := answer(request(flags, ""), time.Now(), time.Now()); reply != nil {
			got = reply[0]
		}
		if got != want[flags] {
			t.Errorf("version and mode %#o: got %#o, want %#o", flags, got, want[flags])
		}
	}
}

func TestServeAnswersOnlyTheRack(t *testing.T) {
	dir := t.TempDir()
	const rack = "{apiVersion: pilotlight/v1, kind: Rack, name: demo, os: {version: 4593.2.5}, network: {subnets: [{cidr: 127.0.0.0/24}]}}"
	must(t, os.WriteFile(filepath.Join(dir, "rack.yaml"), []byte(rack), 0o600))
	file, err := rackfile.Read(filepath.Join(dir, "rack.yaml"))
	must(t, err)
	db, err := store.Open(filepath.Join(dir, "db"), slog.New(slog.DiscardHandler))
	must(t, err)
	defer db.Close()
	_, err = db.Apply(file)
	must(t, err)

	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var dropped atomic.Int32
	done := make(chan error, 1)
	go func() { done <- Server{db.Rack, func() { dropped.Add(1) }}.Serve(ctx, conn) }()

	send := func(from net.IP, packets ...[]byte) net.Conn {
		client, err := net.DialUDP("udp4", &net.UDPAddr{IP: from}, conn.LocalAddr().(*net.UDPAddr))
		must(t, err)
		t.Cleanup(func() { client.Close() })
		must(t, client.SetDeadline(time.Now().Add(time.Minute)))
		for _, packet := range packets {
			_, err := client.Write(packet)
			must(t, err)
		}
		return client
	}
	send(net.IPv4(127, 0, 1, 2), request(0o43, "stranger"))
	signed := append(request(0o43, "accepted"), make([]byte, 20)...)
	machine := send(net.IPv4(127, 0, 0, 2), request(0o43, "cutshort")[:47], request(0o27, "monlist"), signed)

	reply := make([]byte, 1024)
	n, err := machine.Read(reply)
	must(t, err)
	if n != headerBytes || string(reply[24:32]) != "accepted" || dropped.Load() != 3 {
		t.Errorf("got %q after %d drops, want the last request's reply after 3", reply[:n], dropped.Load())
	}
	stop()
	must(t, <-done)
}

func FuzzAnswer(f *testing.F) {
	f.Add(request(0o43, "nonce"))
	f.Add([]byte{0o27, 0, 3, 42})
	f.Fuzz(func(t *testing.T, packet []byte) {
		now := time.Now()
		reply := answer(packet, now, now)
		switch {
		case reply == nil:
		case len(reply) > len(packet):
			t.Errorf("%d bytes drew %d", len(packet), len(reply))
		case !bytes.Equal(reply[24:32], packet[40:48]):
			t.Errorf("the origin is %x, not the request's %x", reply[24:32], packet[40:48])
		case answer(reply, now, now) != nil:
			t.Error("two servers would answer each other for ever")
		}
	})
}
