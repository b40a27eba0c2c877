package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"
)

const (
	blockSize = 1468 // the most that fits an Ethernet frame

	opRead, opData, opAck, opOptionAck = 1, 3, 4, 6
)

var blockSizeOption = fmt.Appendf(nil, "blksize\x00%d\x00", blockSize)

// TFTP has n clients read the named file at once, block by block as firmware
// does. It must hold want, which is of fewer than 65,535 blocks.
func (c Clients) TFTP(ctx context.Context, server netip.AddrPort, name string, want []byte, n int) error {
	return together(ctx, n, func(ctx context.Context, i int) error {
		conn, err := c.listen(ctx, netip.AddrPortFrom(c.Address(i), 0))
		if err != nil {
			return err
		}
		defer conn.Close()
		t := transfer{conn: conn, peer: server, in: make([]byte, 2*blockSize)}
		return t.read(name, want)
	})
}

type transfer struct {
	conn *net.UDPConn
	peer netip.AddrPort
	in   []byte
}

func (t *transfer) read(name string, want []byte) error {
	request := fmt.Appendf([]byte{0, opRead}, "%s\x00octet\x00%s", name, blockSizeOption)
	options, err := t.exchange(request, 0)
	if err != nil {
		return err
	}
	if !bytes.Equal(options, blockSizeOption) {
		return fmt.Errorf("asked for %q, and was granted %q", blockSizeOption, options)
	}
	ack := []byte{0, opAck, 0, 0}
	for block := uint16(1); ; block++ {
		data, err := t.exchange(ack, block)
		if err != nil {
			return err
		}
		if !bytes.Equal(data, want[:min(blockSize, len(want))]) {
			return fmt.Errorf("block %d of %s is wrong", block, name)
		}
		want = want[len(data):]
		binary.BigEndian.PutUint16(ack[2:], block)
		if len(data) < blockSize {
			_, err := t.conn.WriteToUDPAddrPort(ack, t.peer)
			return err
		}
	}
}

// exchange sends out until a block comes, and returns its content. Block 0 is the options.
func (t *transfer) exchange(out []byte, block uint16) ([]byte, error) {
	for range maxTries {
		if _, err := t.conn.WriteToUDPAddrPort(out, t.peer); err != nil {
			return nil, err
		}
		if err := t.conn.SetReadDeadline(time.Now().Add(replyTimeout)); err != nil {
			return nil, err
		}
		if content, err := t.await(block); !errors.Is(err, os.ErrDeadlineExceeded) {
			return content, err
		}
	}
	return nil, fmt.Errorf("block %d did not come in %d tries", block, maxTries)
}

func (t *transfer) await(block uint16) ([]byte, error) {
	for {
		n, from, err := t.conn.ReadFromUDPAddrPort(t.in)
		if err != nil {
			return nil, err
		}
		switch op := binary.BigEndian.Uint16(t.in); {
		case block > 0 && from != t.peer: // a second transfer, for a repeated request
		case n >= 4 && block == 0 && op == opOptionAck:
			t.peer = from
			return t.in[2:n], nil
		case n < 4, block == 0, op != opData && op != opOptionAck:
			return nil, fmt.Errorf("got %.60q instead of block %d", t.in[:n], block)
		case op == opData && binary.BigEndian.Uint16(t.in[2:]) == block:
			return t.in[4:n], nil
		}
	}
}
