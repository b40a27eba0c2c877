package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/node"
)

const (
	maxClockSkew = 5 * time.Second
	// maxReportedAddresses keeps a report small on a node with one for each Service.
	maxReportedAddresses = 64
)

// connect returns a client that speaks for the machine, enrolling first if need be.
func (a *agent) connect(ctx context.Context) (*client, error) {
	// A member of a cluster keeps its own time, since a step would upset etcd.
	if !a.report.InCluster && !a.report.InEtcd {
		if err := a.setClock(ctx); err != nil {
			return nil, err
		}
	}
	certificate, err := a.loadIdentity()
	if errors.Is(err, fs.ErrNotExist) && a.report.Live {
		certificate, err = a.enrol(ctx)
	}
	if err != nil {
		return nil, err
	}
	key, err := protocol.KeyID(certificate.Leaf.PublicKey)
	if err != nil {
		return nil, err
	}
	a.log.Info("enrolled", "machine", a.config.Machine, "key", key[:16])
	appliance, err := newTimelessClient(a.config, certificate)
	if err == nil {
		a.logs.appliance.Store(appliance)
	}
	return appliance, err
}

func (a *agent) enrol(ctx context.Context) (tls.Certificate, error) {
	anonymous, err := newClient(a.config, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	defer anonymous.close()
	csr, err := a.certificateRequest()
	if err != nil {
		return tls.Certificate{}, err
	}
	var enrolled protocol.Enrolled
	request := protocol.EnrolRequest{Machine: a.config.Machine, Ticket: a.config.Ticket, CSR: csr}
	if err := anonymous.call(ctx, protocol.EnrolPath, request, &enrolled); err != nil {
		return tls.Certificate{}, err
	}
	if err := a.saveCertificate(enrolled.Certificate); err != nil {
		return tls.Certificate{}, err
	}
	return a.loadIdentity()
}

// ownAddresses leaves out those of links that are down, which reach nothing.
func ownAddresses() (addrs []netip.Addr) {
	for _, a := range node.Addresses() {
		if a.Interface.Flags&net.FlagUp != 0 && len(addrs) < maxReportedAddresses {
			addrs = append(addrs, a.IP)
		}
	}
	return addrs
}

// setClock takes the appliance's time, which a dead battery makes necessary
// before any certificate can be judged.
func (a *agent) setClock(ctx context.Context) error {
	timeless, err := newTimelessClient(a.config)
	if err != nil {
		return err
	}
	defer timeless.close()
	var clock protocol.Clock
	asked := time.Now()
	if err := timeless.call(ctx, protocol.TimePath, nil, &clock); err != nil {
		return err
	}
	// The answer dates from some time during the call, however slow that was.
	if clock.Now.After(asked.Add(-maxClockSkew)) && clock.Now.Before(time.Now().Add(maxClockSkew)) {
		return nil
	}
	by := time.Until(clock.Now)
	a.log.Info("setting the clock", "by", by.Round(time.Second))
	if err := syscall.Settimeofday(new(syscall.NsecToTimeval(clock.Now.UnixNano()))); err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	a.report.ClockSetBy = by
	if _, err := a.Run(ctx, "hwclock", "--systohc", "--utc"); err != nil {
		a.log.Warn("cannot set the hardware clock", "error", err)
	}
	return nil
}
