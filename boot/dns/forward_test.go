package dns

import (
	"testing"

	"github.com/miekg/dns"
)

func TestAFloodingClientLeavesOthersTheirForwards(t *testing.T) {
	f := start(t)
	f.upstream(hostResolver, func(reply *dns.Msg) {
		if says("forwarded")(reply); reply.Question[0].Name == "silent.example." {
			reply.Question = nil
		}
	})
	f.setResolvConf(hostResolver)
	flood, barrier := f.dial("udp", "127.0.8.200"), f.dial("udp", machine)
	for f.dropped.Load() == 0 {
		must(t, flood.WriteMsg(question("silent.example.", dns.TypeA)))
		f.exchange(barrier, question("cp1.demo.internal.", dns.TypeA)) // Packets are read in order.
	}
	f.expect("127.0.8.200", "example.com.", dns.TypeA, "NOERROR forwarded") // It may be a Node, with other pods.
	f.expect("127.0.8.11", "example.com.", dns.TypeA, "NOERROR forwarded")
	f.expect("127.0.8.201", "example.com.", dns.TypeA, "NOERROR forwarded")
}
