// Package tftp serves the iPXE loaders to PXE firmware, and nothing else.
package tftp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pin/tftp/v3"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// These are far more than one rack, and bound what a flood can hold open.
	maxPerClient         = 16
	maxForUnknownClients = 256
	maxTransfers         = 512
	// A lost packet costs half a second, and each further try waits that much longer. So a client
	// that repeats a lost ACK only on a slow timer of its own has over half a minute to do it in.
	retransmitAfter = 500 * time.Millisecond
	retransmits     = 11
	// maxBlockSize is the most that fits an Ethernet frame.
	maxBlockSize = 1468
)

// The library sends an error's text to the client, so these name no path.
var (
	errNotFound = errors.New("file not found")
	errBusy     = errors.New("too many transfers")
	errFailed   = errors.New("transfer failed")
	errReadOnly = errors.New("read-only server")
)

// Server is a read-only TFTP server.
type Server struct {
	Open func(ipxe.Loader) (*os.File, error)
	// Listed reports whether the address is one of the rack's machines'.
	Listed func(netip.Addr) bool
	// Sent is called when a client has the whole of a loader.
	Sent func(client netip.Addr, loader ipxe.Loader)
	// Dropped is told of each packet that is malformed or refused.
	Dropped func()

	once      sync.Once
	transfers *inventory.Quota[netip.Addr]
}

// Serve answers requests on conn until ctx ends. Several calls share the limits.
func (s *Server) Serve(ctx context.Context, conn *net.UDPConn) error {
	s.once.Do(func() {
		s.transfers = &inventory.Quota[netip.Addr]{PerClient: maxPerClient, Unlisted: maxForUnknownClients, Total: maxTransfers}
	})
	read := func(name string, client io.ReaderFrom) error {
		remote := client.(tftp.OutgoingTransfer).RemoteAddr()
		peer := remote.AddrPort().Addr().Unmap()
		leave, admitted := s.transfers.Admit(peer, s.Listed(peer))
		if !admitted {
			s.Dropped()
			return errBusy
		}
		defer leave()
		return s.send(name, client, peer)
	}
	server := tftp.NewServer(read, func(string, io.WriterTo) error {
		s.Dropped()
		return errReadOnly
	})
	server.SetHook(malformed(s.Dropped))
	server.SetBlockSize(maxBlockSize)
	server.SetTimeout(retransmitAfter)
	server.SetRetries(retransmits)
	server.SetBackoff(func(tries int) time.Duration { return time.Duration(tries) * retransmitAfter })

	done := make(chan error, 1)
	go func() { done <- server.Serve(conn) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		go server.Shutdown() // It waits for silent clients, which we need not.
		conn.Close()
		return nil
	}
}

func (s *Server) send(name string, client io.ReaderFrom, peer netip.Addr) error {
	// Firmware that overran the boot file option asks for its End byte too.
	loader := ipxe.Loader(strings.TrimLeft(strings.TrimSuffix(name, "\xff"), `/\`))
	file, err := s.Open(loader)
	if err != nil {
		return errNotFound // Not counted: iPXE asks for autoexec.ipxe at every boot.
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return errFailed
	}
	client.(tftp.OutgoingTransfer).SetSize(info.Size())
	// UEFI asks once just for the size and aborts, so failing here is ordinary.
	if _, err := client.ReadFrom(bufio.NewReaderSize(file, 32<<10)); err != nil {
		return errFailed
	}
	s.Sent(peer, loader)
	return nil
}

// malformed is a hook that hears of the packets which began no transfer.
type malformed func()

func (malformed) OnSuccess(tftp.TransferStats) {}

func (count malformed) OnFailure(stats tftp.TransferStats, _ error) {
	if stats.RemoteAddr == nil {
		count()
	}
}
