package dns

import (
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	maxQueryBytes = 4096
	// maxUDPBytes is the largest reply that no usual path has to fragment.
	maxUDPBytes = 1232
)

// query is a message with one question, and where it came from.
type query struct {
	*dns.Msg
	// network is "udp" or "tcp".
	network string
	client  netip.Addr
	subnet  inventory.Subnet
}

// refusalCode returns the code with which to turn the query down, or success.
func (q query) refusalCode() (rcode int) {
	question, edns := q.Question[0], q.IsEdns0()
	switch {
	case q.Opcode != dns.OpcodeQuery:
		return dns.RcodeNotImplemented
	case edns != nil && q.Extra[slices.IndexFunc(q.Extra, isOPT)] != edns: // IsEdns0 finds the last.
		return dns.RcodeFormatError
	case edns != nil && edns.Version() != 0:
		return dns.RcodeBadVers
	case question.Qclass != dns.ClassINET, question.Qtype == dns.TypeAXFR, question.Qtype == dns.TypeIXFR:
		return dns.RcodeRefused
	}
	return dns.RcodeSuccess
}

// pack addresses a reply to the query, and cuts it to the size that the client takes.
func (q query) pack(reply *dns.Msg) []byte {
	reply.Id, reply.Opcode, reply.Question = q.Id, q.Opcode, q.Question
	reply.RecursionDesired, reply.CheckingDisabled = q.RecursionDesired, q.CheckingDisabled
	reply.Response, reply.RecursionAvailable = true, true

	// EDNS is hop by hop, so an upstream's record is not passed on (RFC 6891, 6.1.1).
	reply.Extra = slices.DeleteFunc(reply.Extra, isOPT)
	size := dns.MinMsgSize
	if edns := q.IsEdns0(); edns != nil {
		reply.SetEdns0(maxUDPBytes, edns.Do())
		size = min(int(edns.UDPSize()), maxUDPBytes)
	}
	if q.network == "tcp" {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	reply.Compress = true

	packet, err := reply.Pack()
	if err != nil { // An upstream sent a record that can be read but not written.
		packet, _ = new(dns.Msg).SetRcode(q.Msg, dns.RcodeServerFailure).Pack()
	}
	return packet
}

func withRcode(rcode int) *dns.Msg { return &dns.Msg{MsgHdr: dns.MsgHdr{Rcode: rcode}} }

func isOPT(record dns.RR) bool { return record.Header().Rrtype == dns.TypeOPT }
