package dns

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// These bound the goroutines and sockets that a flood can hold. Sixty machines fit beside all strangers.
	maxPerClient         = 64
	maxPerDomain         = 32
	maxForUnknownClients = 256
	maxForwards          = 4096
	// upstreamTimeout lets a second upstream answer within a stub resolver's 5 s.
	upstreamTimeout = 2 * time.Second
)

// clientDomain is who asks, and the last two labels of the name.
type clientDomain struct {
	client netip.Addr
	domain string
}

// admit takes one of the client's places for a forward. One domain gets only
// half of them, since a Node asks for all its pods from one address.
func (s *Server) admit(client netip.Addr, name string) (leave func(), admitted bool) {
	s.once.Do(func() {
		s.forwards = &inventory.Quota[netip.Addr]{PerClient: maxPerClient, Unlisted: maxForUnknownClients, Total: maxForwards}
		s.domains = &inventory.Quota[clientDomain]{PerClient: maxPerDomain, Total: maxForwards}
	})
	start, _ := dns.PrevLabel(name, 2)
	leaveDomain, admitted := s.domains.Admit(clientDomain{client, strings.ToLower(name[start:])}, true)
	if !admitted {
		return nil, false
	}
	leaveClient, admitted := s.forwards.Admit(client, s.Store.IsMachine(client))
	if !admitted {
		leaveDomain()
		return nil, false
	}
	return func() { leaveClient(); leaveDomain() }, true
}

// forward asks each upstream in turn, until one knows.
func (s *Server) forward(ctx context.Context, q query) *dns.Msg {
	for _, upstream := range s.upstreams(q.subnet) {
		reply, err := ask(ctx, netip.AddrPortFrom(upstream, cmp.Or(s.upstreamPort, 53)), q)
		if err == nil && reply.Rcode != dns.RcodeServerFailure && reply.Rcode != dns.RcodeRefused {
			s.responsive.Store(&upstream)
			reply.Authoritative = false
			return reply
		}
	}
	return withRcode(dns.RcodeServerFailure)
}

// upstreams lists the subnet's servers or else this host's, and never this one.
// The last to answer leads, so that a dead one delays a query and not all of them.
func (s *Server) upstreams(subnet inventory.Subnet) []netip.Addr {
	isSelf := func(addr netip.Addr) bool {
		_, listening := s.listening.Load(addr.Unmap())
		return listening || addr.Unmap() == s.Address
	}
	servers := slices.DeleteFunc(slices.Clone(subnet.DNS), isSelf)
	if len(servers) == 0 {
		servers = slices.DeleteFunc(NameServers(s.ResolvConf), isSelf)
	}
	if last := s.responsive.Load(); last != nil {
		if i := slices.Index(servers, *last); i > 0 {
			return slices.Concat(servers[i:], servers[:i])
		}
	}
	return servers
}

// NameServers reads a resolv.conf. It does so each time, since the host's DHCP client may rewrite it.
func NameServers(resolvConf string) (servers []netip.Addr) {
	config, err := dns.ClientConfigFromFile(resolvConf)
	if err != nil {
		return nil
	}
	for _, server := range config.Servers {
		if addr, err := netip.ParseAddr(server); err == nil {
			servers = append(servers, addr)
		}
	}
	return servers
}

// ask uses the client's transport, so a truncated reply sends the client, and
// with it the next forward, to TCP. A new port and ID make replies hard to forge.
func ask(ctx context.Context, upstream netip.AddrPort, q query) (*dns.Msg, error) {
	request := &dns.Msg{Question: q.Question, MsgHdr: dns.MsgHdr{
		Id:                dns.Id(),
		RecursionDesired:  q.RecursionDesired,
		CheckingDisabled:  q.CheckingDisabled,
		AuthenticatedData: q.AuthenticatedData,
	}}
	if edns := q.IsEdns0(); edns != nil {
		request.SetEdns0(maxUDPBytes, edns.Do())
	}

	ctx, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	client := dns.Client{Net: q.network, Timeout: upstreamTimeout}
	conn, err := client.DialContext(ctx, upstream.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// The library heeds a context's deadline, but not its cancellation.
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	reply, _, err := client.ExchangeWithConnContext(ctx, request, conn)
	if err != nil {
		return nil, err
	}
	if !reply.Response || !slices.EqualFunc(reply.Question, q.Question, sameQuestion) {
		return nil, errors.New("the reply is to another question")
	}
	return reply, nil
}

func sameQuestion(a, b dns.Question) bool {
	return a.Qtype == b.Qtype && a.Qclass == b.Qclass && strings.EqualFold(a.Name, b.Name)
}
