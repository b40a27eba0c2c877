package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/bougou/go-ipmi"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	datagramLimit   = 2 * time.Second
	datagramRetries = 2
)

// cipherSuites are the two in common use that both authenticate and encrypt.
var cipherSuites = []ipmi.CipherSuiteID{ipmi.CipherSuiteID17, ipmi.CipherSuiteID3}

var errNoCipherSuite = errors.New("it opens no IPMI 2.0 session with cipher suite 17 or 3; " +
	"turn one on, or wait if its sessions are all taken")

// ipmiSession is an IPMI 2.0 session. It owns the socket, which the library
// leaves open when a login or a logout fails.
type ipmiSession struct {
	net.Conn
	client *ipmi.Client
	target Target
}

func connectIPMI(ctx context.Context, t Target) (s *ipmiSession, err error) {
	for _, suite := range cipherSuites {
		if s, err = openSession(ctx, t, suite); !errors.Is(err, errNoCipherSuite) {
			break
		}
	}
	return s, err
}

func openSession(ctx context.Context, t Target, suite ipmi.CipherSuiteID) (*ipmiSession, error) {
	address, err := url.Parse(t.BMC.Address)
	if err != nil {
		return nil, err
	}
	s := &ipmiSession{target: t}
	if s.client, err = ipmi.NewClient("", 0, t.BMC.Username, t.Password); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialLimit}
	if s.Conn, err = dialer.DialContext(ctx, "udp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "623"))); err != nil {
		return nil, err
	}
	s.client.WithUDPProxy(s).WithTimeout(datagramLimit).WithRetry(datagramRetries).
		WithCipherSuiteID(suite).WithMaxPrivilegeLevel(ipmi.PrivilegeLevelOperator)
	if err := s.client.Connect(ctx); err != nil {
		s.Close()
		return nil, explainLogin(err)
	}
	return s, nil
}

// explainLogin goes by the text, since the library keeps no cause. That text is
// never passed on: it can hold a hash of the password.
func explainLogin(err error) error {
	switch text := err.Error(); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("nothing listens there; turn on IPMI over LAN")
	case strings.Contains(text, "Open Session failed"):
		return errNoCipherSuite
	case strings.Contains(text, "IPMI LAN:"):
		return errors.New("it does not answer; check the address, and that IPMI over LAN is on")
	case strings.Contains(text, "rakp"):
		return fmt.Errorf("%w, or the user is not an operator", errLogin)
	case strings.Contains(text, "SetSessionPrivilegeLevel"):
		return errors.New("it does not grant the user an operator's privilege")
	}
	return errors.New("it does not answer as an IPMI 2.0 BMC does")
}

// Dial hands the library the socket.
func (s *ipmiSession) Dial(string, string) (net.Conn, error) { return s, nil }

// Write sends the question that comes before a session in the frame of IPMI 1.5,
// as ipmitool does. The library uses that of 2.0, which OpenIPMI's BMC leaves unanswered.
func (s *ipmiSession) Write(datagram []byte) (int, error) {
	var packet ipmi.Rmcp
	if packet.Unpack(datagram) != nil || packet.Session20 == nil {
		return s.Conn.Write(datagram)
	}
	header, payload := packet.Session20.SessionHeader20, packet.Session20.SessionPayload
	if header.SessionID == 0 && header.PayloadType == ipmi.PayloadTypeIPMI {
		packet.Session20, packet.Session15 = nil, &ipmi.Session15{
			SessionHeader15: &ipmi.SessionHeader15{PayloadLength: uint8(len(payload))}, Payload: payload,
		}
		_, err := s.Conn.Write(packet.Pack())
		return len(datagram), err
	}
	return s.Conn.Write(datagram)
}

// Read drops a datagram that would make the library panic, as bad padding does.
// It parses them in a goroutine of its own, where that would end the daemon.
func (s *ipmiSession) Read(datagram []byte) (int, error) {
	for {
		if n, err := s.Conn.Read(datagram); err != nil || s.parses(datagram[:n]) {
			return n, err
		}
	}
}

func (s *ipmiSession) parses(datagram []byte) (safely bool) {
	defer func() { safely = recover() == nil }()
	_ = s.client.ParseRmcpResponse(context.Background(), datagram, new(ipmi.ChassisControlResponse))
	return true
}

// logout is sent even when time has run out, since a BMC has few sessions.
func (s *ipmiSession) logout() {
	ctx, cancel := context.WithTimeout(context.Background(), datagramLimit)
	defer cancel()
	_ = s.client.Close(ctx)
	s.Close()
}

func (s *ipmiSession) state(ctx context.Context) (inventory.PowerState, error) {
	status, err := s.client.GetChassisStatus(ctx)
	if err != nil {
		return "", fmt.Errorf("asked for the power: %w", err)
	}
	return chassisPower(status), nil
}

func chassisPower(status *ipmi.GetChassisStatusResponse) inventory.PowerState {
	if status.PowerIsOn {
		return inventory.PoweredOn
	}
	return inventory.PoweredOff
}

// completionCode is that with which the BMC refused a command, and otherwise zero.
func completionCode(err error) ipmi.CompletionCode {
	if refusal, ok := errors.AsType[*ipmi.ResponseError](err); ok {
		return refusal.CompletionCode()
	}
	return 0
}

func (s *ipmiSession) turn(ctx context.Context, to inventory.PowerState) error {
	control := ipmi.ChassisControlPowerDown
	if to == inventory.PoweredOn {
		control = ipmi.ChassisControlPowerUp
	}
	if _, err := s.client.ChassisControl(ctx, control); err != nil {
		return fmt.Errorf("asked to power %s: %w", to, err)
	}
	return nil
}

// netbootOnce must name a mode, so it takes unknown firmware for UEFI.
func (s *ipmiSession) netbootOnce(ctx context.Context, firmware Firmware) (sure bool, err error) {
	var got ipmi.BootOptionParam_BootFlags
	err = s.client.SetBootDevice(ctx, ipmi.BootDeviceSelectorForcePXE, firmware != Legacy, false)
	if err == nil {
		err = s.client.GetSystemBootOptionsParamFor(ctx, &got)
	}
	if err != nil {
		return false, fmt.Errorf("asked for a one-time network boot: %w", err)
	}
	return judgeBootFlags(got, firmware)
}

// judgeBootFlags allows for BMCs that report the device and none of the flags, as OpenIPMI's does.
func judgeBootFlags(got ipmi.BootOptionParam_BootFlags, firmware Firmware) (sure bool, err error) {
	switch {
	case got.BootDeviceSelector != ipmi.BootDeviceSelectorForcePXE:
		return false, ignoredNetboot(fmt.Sprintf("the device %q", got.BootDeviceSelector))
	case !got.BootFlagsValid:
		return false, nil
	case got.Persist:
		return false, ignoredNetboot("a network boot for good")
	case firmware != Unknown && bool(got.BIOSBootType) != (firmware == UEFI):
		return false, ignoredNetboot("a mode other than " + string(firmware))
	}
	return true, nil
}
