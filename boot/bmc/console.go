package bmc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/bougou/go-ipmi"
)

// Reasons for which a console does not open.
var (
	ErrConsoleTaken    = errors.New("another console is open")
	ErrConsoleDisabled = errors.New("serial over LAN is disabled; enable it for this user in the BMC's settings")
	ErrConsoleNotSet   = errors.New("the console needs IPMI, and the BMC is listed as Redfish")
)

// The completion codes of Activate Payload (IPMI 2.0, table 24-2), and two that any command may get.
const (
	payloadActive       = 0x80
	payloadDisabled     = 0x81
	payloadLimitReached = 0x82
	payloadNotEncrypted = 0x83
	unknownCommand      = 0xc1
	notPrivileged       = 0xd4
)

const (
	solInstance    = 1
	solHeaderBytes = 4
	// maxSOLBytes is the most that an acknowledgement can count.
	maxSOLBytes = 255
)

// Console is a machine's serial port, by IPMI's serial over LAN.
type Console struct {
	session *ipmiSession
	// packetBytes is how much input the BMC takes at once.
	packetBytes int
	// owner is the BMC's number for this session, or zero if it does not tell who has the console.
	owner uint32
	// otherPort is set if the BMC wants the console on a port of its own, or is behind a forwarded one.
	otherPort int
}

// OpenConsole fails with [ErrConsoleTaken] if another is open, unless takeOver ends that. ctx bounds only the opening.
//
// It never tries IPMI on a Redfish BMC unasked. IPMI has no certificate to check, so
// whoever answers at the address would get a hash of the password to guess at.
func (t Target) OpenConsole(ctx context.Context, takeOver bool) (*Console, error) {
	if t.BMC.ConsoleAddress() == "" {
		host := "HOST"
		if address, err := url.Parse(t.BMC.Address); err == nil {
			host = strings.TrimSuffix(address.Host, ":"+address.Port())
		}
		return nil, fmt.Errorf("%w. IPMI checks no certificate, and gives whoever answers a hash of the password, so it is not tried unasked. "+
			"To allow it, turn on IPMI over LAN and set bmc.console: \"ipmi://%s\"", ErrConsoleNotSet, host)
	}
	t.BMC.Address = t.BMC.ConsoleAddress()
	// The library's keepalive would read from the socket too, and take the console's packets. It does nothing once this context has ended.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := connectIPMI(ctx, t)
	if err != nil {
		return nil, err
	}
	c := &Console{session: session}
	if err = c.activate(ctx); errors.Is(err, ErrConsoleTaken) && takeOver {
		if err = c.deactivate(ctx); err == nil {
			err = c.activate(ctx)
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.owner = c.askOwner(ctx)
	return c, nil
}

func (c *Console) activate(ctx context.Context) error {
	answer, err := c.session.client.ActivatePayload(ctx, &ipmi.ActivatePayloadRequest{
		PayloadType: ipmi.PayloadTypeSOL, PayloadInstance: solInstance, EnableEncryption: true, EnableAuthentication: true,
	})
	switch code := completionCode(err); {
	case code == payloadActive || code == payloadLimitReached:
		return fmt.Errorf("%w at the BMC", ErrConsoleTaken)
	case code == payloadDisabled:
		return ErrConsoleDisabled
	case code == unknownCommand:
		return errors.New("it has no serial over LAN")
	case code == payloadNotEncrypted:
		return errors.New("it will not encrypt the console")
	case code == notPrivileged:
		return errors.New("it does not give an operator the console; lower the privilege level of serial over LAN in its settings")
	case err != nil:
		return fmt.Errorf("asked for serial over LAN: %w", err)
	}
	if port := int(answer.PayloadUDPPort); port != c.session.RemoteAddr().(*net.UDPAddr).Port {
		c.otherPort = port
	}
	c.packetBytes = min(max(int(answer.InboundPayloadSize)-solHeaderBytes, 1), maxSOLBytes-solHeaderBytes)
	return nil
}

// Close ends the session, and with it the console. It deactivates that
// first only if it is still the owner, since it would end anyone's.
func (c *Console) Close() {
	defer c.session.logout()
	ctx, cancel := context.WithTimeout(context.Background(), datagramLimit)
	defer cancel()
	if c.owner != 0 && c.askOwner(ctx) == c.owner {
		_ = c.deactivate(ctx)
	}
}

func (c *Console) askOwner(ctx context.Context) uint32 {
	info, err := c.session.client.GetPayloadInstanceInfo(ctx, ipmi.PayloadTypeSOL, solInstance)
	if err != nil {
		return 0
	}
	return info.SessionID
}

func (c *Console) deactivate(ctx context.Context) error {
	_, err := c.session.client.DeactivatePayload(ctx, &ipmi.DeactivatePayloadRequest{PayloadType: ipmi.PayloadTypeSOL, PayloadInstance: solInstance})
	if err != nil && completionCode(err) != payloadActive { // Here that code means that it has ended already.
		return fmt.Errorf("asked to end the console that is open: %w", err)
	}
	return nil
}
