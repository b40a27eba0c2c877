package bmc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/bougou/go-ipmi"
)

const (
	resendInterval    = 250 * time.Millisecond
	keepaliveInterval = 3 * time.Second
	// silenceLimit is when a BMC forgets a session. One that shares the machine's port is silent for a while in a reboot.
	silenceLimit = time.Minute
	// refusalLimit keeps what was typed at a machine that is off from reaching its firmware much later.
	refusalLimit = 5 * time.Second
	// greetingLimit allows for a BMC that does not acknowledge an empty packet.
	greetingLimit = time.Second
)

// Bits of a packet's status (IPMI 2.0, table 15-2).
const (
	solOverrun      = 1 << 3
	solDeactivating = 1 << 4
)

var errConsoleEnded = errors.New("the BMC has ended the console, or given it to someone else")

// A Terminal is the operator's end of a console.
type Terminal struct {
	// Input is closed to leave, once what it held has been sent.
	Input  <-chan []byte
	Output func([]byte) error
	// Notice is told when bytes are lost.
	Notice func(string)
}

// relay speaks the protocol of IPMI 2.0, 15.9: each side has one numbered packet under way, and repeats it until it is acknowledged.
// The library's own loop polls, sends one byte in a packet, and takes over the process's terminal and signals.
type relay struct {
	*Console
	Terminal

	// unsent is input that the BMC has not accepted. Its first inFlight bytes are in the packet numbered sequence, if awaiting.
	unsent   []byte
	inFlight int
	sequence uint8
	awaiting bool
	// overtaken counts the keepalives that the BMC has answered while it left that packet unanswered.
	overtaken int
	// refusedSince is when the BMC began to take no input, and dropping is set once that has lasted too long.
	refusedSince time.Time
	dropping     bool

	// lastAck answers the BMC's latest packet, and any repeat of it.
	lastAck ipmi.SOLPayloadPacket
	heard   time.Time
}

// Relay copies both ways until the input is closed, ctx ends or the console is lost. It holds one
// piece of input and one packet of output, so a slow side holds the other back.
func (c *Console) Relay(ctx context.Context, terminal Terminal) error {
	datagrams, stop := c.listen()
	defer stop()
	resend, keepalive := time.NewTicker(resendInterval), time.NewTicker(keepaliveInterval)
	defer resend.Stop()
	defer keepalive.Stop()

	// The first packet is empty, since OpenIPMI's BMC drops it if the session before ended on the same number.
	r, began := relay{Console: c, Terminal: terminal, heard: time.Now()}, time.Now()
	r.sendNext()
	for {
		input := r.Input
		if r.awaiting || len(r.unsent) > 0 {
			input = nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case typed, open := <-input:
			if !open {
				return nil
			} else if r.unsent = typed; len(typed) > 0 {
				r.sendNext()
			}
		case datagram := <-datagrams:
			if err := r.receive(datagram); err != nil {
				return err
			}
		case <-resend.C:
			switch {
			case r.awaiting && r.inFlight == 0 && time.Since(began) > greetingLimit:
				if r.awaiting = false; r.otherPort != 0 {
					r.Notice(fmt.Sprintf("the BMC names port %d for the console; if nothing shows, set that to IPMI's own port", r.otherPort))
				}
			case r.awaiting && r.overtaken >= 3: // If its acknowledgement is lost, OpenBMC ignores every repeat.
				r.Notice("the BMC has not confirmed some input")
				r.unsent, r.awaiting = r.unsent[r.inFlight:], false
			case r.awaiting:
				r.sendInput()
			case len(r.unsent) > 0:
				r.sendNext()
			}
		case <-keepalive.C:
			if time.Since(r.heard) > silenceLimit {
				return fmt.Errorf("the BMC has not answered for %s", silenceLimit)
			}
			r.send(&ipmi.GetPayloadInstanceInfoRequest{PayloadType: ipmi.PayloadTypeSOL, PayloadInstance: solInstance})
		}
	}
}

// listen reads the socket until stop hands it back to the library.
func (c *Console) listen() (_ <-chan []byte, stop func()) {
	datagrams, stopped := make(chan []byte), make(chan struct{})
	_ = c.session.SetReadDeadline(time.Time{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for {
			datagram := make([]byte, 1500)
			n, err := c.session.Read(datagram)
			if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
				return
			}
			select {
			case datagrams <- datagram[:n]: // Another error is an ICMP message, and leaves this empty.
			case <-stopped:
				return
			}
		}
	})
	return datagrams, func() {
		close(stopped)
		_ = c.session.SetReadDeadline(time.Now())
		reader.Wait()
	}
}

// send treats a failure as it does a lost datagram.
func (r *relay) send(request ipmi.Request) {
	if packet, err := r.session.client.BuildRmcpRequest(context.Background(), request); err == nil {
		_, _ = r.session.Write(packet.Pack())
	}
}

func (r *relay) sendNext() {
	r.sequence, r.inFlight, r.awaiting = r.sequence%15+1, min(len(r.unsent), r.packetBytes), true
	r.overtaken = 0
	r.sendInput()
}

func (r *relay) sendInput() {
	r.send(&ipmi.SOLPayloadRequest{SOLPayloadPacket: ipmi.SOLPayloadPacket{SequenceNumber: r.sequence, CharacterData: r.unsent[:r.inFlight]}})
}

func (r *relay) receive(datagram []byte) error {
	var frame ipmi.Rmcp
	if frame.Unpack(datagram) != nil || frame.Session20 == nil || !frame.Session20.SessionHeader20.PayloadEncrypted {
		return nil
	}
	parse := func(into ipmi.Response) error {
		return r.session.client.ParseRmcpResponse(context.Background(), datagram, into)
	}
	if frame.Session20.SessionHeader20.PayloadType != ipmi.PayloadTypeSOL {
		var info ipmi.GetPayloadInstanceInfoResponse
		err := parse(&info)
		if err == nil && r.owner != 0 && info.SessionID != r.owner {
			return errConsoleEnded
		} else if err == nil || errors.As(err, new(*ipmi.ResponseError)) {
			r.heard, r.overtaken = time.Now(), r.overtaken+1
		}
		return nil
	}
	var packet ipmi.SOLPayloadResponse
	if parse(&packet) != nil {
		return nil
	}
	r.heard = time.Now()
	if err := r.takeOutput(packet.SOLPayloadPacket); err != nil {
		return err
	}
	if packet.ControlByte&solDeactivating != 0 {
		return errConsoleEnded
	}
	if r.awaiting && packet.AckedSequenceNumber == r.sequence {
		r.takeAck(packet.SOLPayloadPacket)
	}
	return nil
}

// takeOutput answers a repeated packet as it did the first time. If the repeat has grown, the BMC sends the rest in the next.
func (r *relay) takeOutput(packet ipmi.SOLPayloadPacket) error {
	if packet.SequenceNumber == 0 {
		return nil
	}
	if packet.SequenceNumber != r.lastAck.AckedSequenceNumber {
		if packet.ControlByte&solOverrun != 0 {
			r.Notice("the BMC has dropped some output")
		}
		data := packet.CharacterData[:min(len(packet.CharacterData), maxSOLBytes)]
		if err := r.Output(data); err != nil {
			return err
		}
		r.lastAck = ipmi.SOLPayloadPacket{AckedSequenceNumber: packet.SequenceNumber, AcceptedCharacterCount: uint8(len(data))}
	}
	r.send(&ipmi.SOLPayloadRequest{SOLPayloadPacket: r.lastAck})
	return nil
}

func (r *relay) takeAck(packet ipmi.SOLPayloadPacket) {
	accepted := min(int(packet.AcceptedCharacterCount), r.inFlight)
	if accepted == 0 && !packet.NACK {
		accepted = r.inFlight // Some of Intel's BMCs do not count.
	}
	r.unsent, r.awaiting = r.unsent[accepted:], false
	switch {
	case accepted > 0 || r.inFlight == 0:
		r.refusedSince, r.dropping = time.Time{}, false
		if len(r.unsent) > 0 {
			r.sendNext()
		}
	case r.refusedSince.IsZero():
		r.refusedSince = time.Now()
	case time.Since(r.refusedSince) > refusalLimit:
		if !r.dropping {
			r.Notice("the BMC takes no input, so it is dropped; is the machine on?")
		}
		r.unsent, r.dropping = nil, true
	}
}
