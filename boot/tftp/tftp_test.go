package tftp

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/ipxe"
)

const (
	opRead, opWrite, opData, opAck, opError, opOptions = "\x00\x01", "\x00\x02", "\x00\x03", "\x00\x04", "\x00\x05", "\x00\x06"

	read = opRead + "snponly.efi\x00octet\x00"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	addr          *net.UDPAddr
	content       []byte
	sent, dropped atomic.Int64
}

func serve(t testing.TB, size int) *fixture {
	f := &fixture{content: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(f.content)
	path := filepath.Join(t.TempDir(), "loader")
	must(t, os.WriteFile(path, f.content, 0o600))
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	f.addr = conn.LocalAddr().(*net.UDPAddr)

	server := Server{
		Open: func(loader ipxe.Loader) (*os.File, error) {
			if loader != ipxe.UEFIAMD64 {
				return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
			}
			return os.Open(path)
		},
		Listed:  func(netip.Addr) bool { return false },
		Sent:    func(netip.Addr, ipxe.Loader) { f.sent.Add(1) },
		Dropped: func() { f.dropped.Add(1) },
	}
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	go func() { _ = server.Serve(ctx, conn) }()
	// What arrives before the library has set the socket up is held to 512-byte blocks.
	f.client(t, opRead+"absent\x00octet\x00").receive()
	return f
}

// client speaks TFTP by hand, so that it can do what firmware does.
type client struct {
	t    testing.TB
	conn *net.UDPConn
	peer *net.UDPAddr
}

func (f *fixture) client(t testing.TB, first string) *client {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: f.addr.IP})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	c := &client{t, conn, f.addr}
	c.send(first)
	return c
}

func (c *client) send(packet string) {
	_, err := c.conn.WriteToUDP([]byte(packet), c.peer)
	must(c.t, err)
}

func (c *client) receive() string {
	c.t.Helper()
	must(c.t, c.conn.SetReadDeadline(time.Now().Add(time.Minute)))
	packet := make([]byte, 2048)
	n, peer, err := c.conn.ReadFromUDP(packet)
	must(c.t, err)
	c.peer = peer
	return string(packet[:n])
}

// options returns those that the server acknowledges, sorted.
func (c *client) options() string {
	packet, acknowledged := strings.CutPrefix(c.receive(), opOptions)
	if !acknowledged {
		c.t.Fatalf("got %q, not options", packet)
	}
	var options []string
	for pair := range slices.Chunk(strings.Split(strings.TrimSuffix(packet, "\x00"), "\x00"), 2) {
		options = append(options, strings.Join(pair, "="))
	}
	slices.Sort(options)
	return strings.Join(options, " ")
}

func (c *client) download(blockSize int) (content []byte) {
	for block := uint16(1); ; {
		packet := c.receive()
		number := string(binary.BigEndian.AppendUint16(nil, block))
		data, expected := strings.CutPrefix(packet, opData+number)
		if strings.HasPrefix(packet, opError) {
			c.t.Fatalf("got %q", packet)
		} else if !expected {
			continue // A retransmission.
		}
		content, block = append(content, data...), block+1
		if c.send(opAck + number); len(data) < blockSize {
			return content
		}
	}
}

func TestUEFIAsksForTheSizeAbortsAndAsksAgain(t *testing.T) {
	f := serve(t, 3000)
	probe := f.client(t, read+"tsize\x000\x00blksize\x001468\x00windowsize\x004\x00")
	if got := probe.options(); got != "blksize=1468 tsize=3000" {
		t.Errorf("got %s", got)
	}
	probe.send(opError + "\x00\x08User aborted the transfer\x00")

	again := f.client(t, read+"blksize\x001468\x00windowsize\x004\x00")
	if got := again.options(); got != "blksize=1468" {
		t.Errorf("acknowledged %s, of which it did not ask for all", got)
	}
	again.send(opAck + "\x00\x00")
	if !bytes.Equal(again.download(1468), f.content) {
		t.Error("the file differs")
	}
	for f.sent.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	if sent, dropped := f.sent.Load(), f.dropped.Load(); sent != 1 || dropped != 0 {
		t.Errorf("counted %d sent and %d dropped", sent, dropped)
	}
}

func TestNamesAsFirmwareSendsThem(t *testing.T) {
	f := serve(t, 512)
	for _, name := range []string{"snponly.efi\xff", "/snponly.efi", `\snponly.efi`} {
		if !bytes.Equal(f.client(t, opRead+name+"\x00octet\x00").download(512), f.content) {
			t.Errorf("%q: the file differs", name)
		}
	}
}

func TestTheBlockNumberWraps(t *testing.T) {
	f := serve(t, 65540*512)
	// A block size this small is declined, which leaves 512.
	if !bytes.Equal(f.client(t, read+"blksize\x008\x00").download(512), f.content) {
		t.Error("the file differs")
	}
}

func TestALostBlockIsSentAgain(t *testing.T) {
	c := serve(t, 100).client(t, read)
	if first, second := c.receive(), c.receive(); first != second || !strings.HasPrefix(first, opData) {
		t.Errorf("got %q, and then %q", first, second)
	}
}

func TestRefusalsNameNoPath(t *testing.T) {
	f := serve(t, 1)
	for request, want := range map[string]error{
		opRead + "../../etc/passwd\x00octet\x00": errNotFound,
		opRead + "autoexec.ipxe\x00octet\x00":    errNotFound,
		opWrite + "snponly.efi\x00octet\x00":     errReadOnly,
	} {
		if got := f.client(t, request).receive(); got != fmt.Sprintf("%s\x00\x01%v\x00", opError, want) {
			t.Errorf("%q: got %q", request, got)
		}
	}
}

func TestTransfersAreCapped(t *testing.T) {
	f := serve(t, 1<<20)
	var held []*client
	for range maxPerClient {
		c := f.client(t, read)
		c.receive()
		held = append(held, c)
	}
	for _, c := range held {
		c.send(opAck + "\x00\x01") // So that none has been given up on.
	}
	if got := f.client(t, read).receive(); !strings.Contains(got, errBusy.Error()) {
		t.Errorf("one more got %.20q", got)
	}
	for _, c := range held {
		c.send(opError + "\x00\x00\x00")
	}
}

func TestMalformedPacketsAreCounted(t *testing.T) {
	f := serve(t, 1)
	for _, packet := range []string{"", "\x00", "\x00\x09xx", opAck + "\x00\x01", opRead + "no terminator"} {
		f.client(t, packet)
	}
	f.client(t, read).download(512)
	if got := f.dropped.Load(); got != 5 {
		t.Errorf("counted %d", got)
	}
}

// FuzzPackets sends one packet to the server and another into a transfer.
// After both, it must still serve.
func FuzzPackets(f *testing.F) {
	f.Add(read+"tsize\x000\x00blksize\x001468\x00", opAck+strings.Repeat("\x00", 602))
	f.Add(opWrite+"a\x00netascii\x00", opOptions+"blksize\x00600\x00")
	f.Add(read+"blksize\x00-1\x00tsize\x00x\x00", opError+"\x00\x08\x00")
	server := serve(f, 2000)
	f.Fuzz(func(t *testing.T, request, interjection string) {
		const abort, largest = opError + "\x00\x00\x00", 1400
		asker := server.client(t, request[:min(len(request), largest)])
		transfer := server.client(t, read+"blksize\x001468\x00")
		transfer.receive()
		transfer.send(interjection[:min(len(interjection), largest)])
		transfer.send(abort)
		if !bytes.Equal(server.client(t, read).download(512), server.content) {
			t.Error("the file differs")
		}
		// A transfer that the request began would use up one of the places.
		must(t, asker.conn.SetReadDeadline(time.Now().Add(time.Millisecond)))
		if _, peer, err := asker.conn.ReadFromUDP(make([]byte, 1)); err == nil {
			asker.peer = peer
			asker.send(abort)
		}
	})
}
