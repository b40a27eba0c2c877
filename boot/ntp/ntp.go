// Package ntp tells machines the appliance's time (RFC 5905, server mode).
//
// The appliance always claims to be synchronised. Clients discard a server that
// admits otherwise, and an isolated rack needs its clocks to agree more than it
// needs them to be right.
package ntp

import (
	"context"
	"encoding/binary"
	"net"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	headerBytes = 48

	modeClient = 3
	modeServer = 4

	// stratum is the customary one for a local clock, which any real source beats.
	stratum = 10
	// precision is about a microsecond, as a power of two.
	precision = -20
	// dispersion is about 10 ms, in 16.16 seconds. It is fixed because the
	// kernel's estimate reaches 16 s with no source, and timesyncd allows 5.
	dispersion = 1 << 16 / 100
)

// localClock is the reference by which ntpd and chrony mean their own clock.
var localClock = [4]byte{127, 127, 1, 1}

// header is a packet without its extension fields and signature.
type header struct {
	// Flags holds the leap indicator, the version and the mode, in 2, 3 and 3 bits.
	Flags, Stratum            uint8
	Poll, Precision           int8
	RootDelay, RootDispersion uint32
	ReferenceID               [4]byte

	Reference, Origin, Receive, Transmit timestamp
}

// timestamp is the time since 1900, in 32.32 seconds. It wraps in 2036, as it should.
type timestamp uint64

func timestampOf(t time.Time) timestamp {
	const secondsTo1970 = 2208988800
	return timestamp(t.Unix()+secondsTo1970)<<32 | timestamp(t.Nanosecond())<<32/1e9
}

// Server answers NTP for the rack's subnets.
type Server struct {
	Rack func() *inventory.Rack
	// Dropped is told of each packet that is malformed or refused.
	Dropped func()
}

// Serve answers requests on conn until ctx ends.
func (s Server) Serve(ctx context.Context, conn *net.UDPConn) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	packet := make([]byte, headerBytes) // The kernel discards the rest.
	for {
		n, client, err := conn.ReadFromUDPAddrPort(packet)
		received := time.Now()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		_, inside := s.Rack().SubnetOf(client.Addr().Unmap())
		reply := answer(packet[:n], received, time.Now())
		if !inside || reply == nil {
			s.Dropped()
			continue
		}
		_, _ = conn.WriteToUDPAddrPort(reply, client) // The client asks again.
	}
}

// answer returns nil for anything but a client's request. That leaves out the
// control modes, which amplify, and other servers' replies, which would loop.
func answer(packet []byte, received, now time.Time) []byte {
	var request header
	if _, err := binary.Decode(packet, binary.BigEndian, &request); err != nil {
		return nil
	}
	version, mode := request.Flags>>3&7, request.Flags&7
	if mode != modeClient || version < 1 || version > 4 {
		return nil
	}
	reply, _ := binary.Append(nil, binary.BigEndian, header{
		Flags:          version<<3 | modeServer,
		Stratum:        stratum,
		Poll:           request.Poll,
		Precision:      precision,
		RootDispersion: dispersion,
		ReferenceID:    localClock,
		Reference:      timestampOf(received.Truncate(time.Second)),
		Origin:         request.Transmit, // Many clients put a nonce here, not a time.
		Receive:        timestampOf(received),
		Transmit:       timestampOf(now),
	})
	return reply
}
