package doctor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/server/sockets"
)

// Host is where the daemon runs, or would.
type Host struct {
	Interface string
	// Database is the daemon's. The process that has it open is the daemon.
	Database string
	// DaemonAnswers is true if its API does.
	DaemonAnswers bool
}

// advice says how to move the usual holders aside, by their names in /proc,
// which end at 15 bytes.
var advice = map[string]string{
	"systemd-resolve": "remove this address from DNSStubListenerExtra in resolved.conf (its stub on 127.0.0.53 may stay), " +
		"or set network.serveDNS: false",
	"dnsmasq":    "give it bind-interfaces and except-interface for this interface, or stop it",
	"named":      "leave this address out of its listen-on, or set network.serveDNS: false",
	"unbound":    "leave this address out of its interface lines, or set network.serveDNS: false",
	"chronyd":    "give it port 0, or set network.serveNTP: false and name this host in the subnet's ntp",
	"ntpd":       "have it ignore this interface, or set network.serveNTP: false and name this host in the subnet's ntp",
	"dhcpd":      "stop it, or set network.dhcp: none and give it the settings from --settings dhcpd",
	"kea-dhcp4":  "stop it, or set network.dhcp: none and give it the settings from --settings kea",
	"pilotlight": "stop that daemon, or give its --data-dir to check it",
}

// Port checks that a port is free, or the daemon's already.
func (h Host) Port(p sockets.Port) Check {
	name := fmt.Sprintf("%s %d", strings.ToUpper(p.Network), p.Addr.Port())
	opened, refusal := sockets.Open(h.Interface, p)
	if refusal == nil {
		opened.Close()
		return OK.Of(name, "free for %s", p.Service)
	}
	var others []string
	var fix string
	for _, holder := range holdersOf(p.Network, p.Addr) {
		switch {
		case holder.hasOpen(h.Database):
			return OK.Of(name, "the running daemon serves %s", p.Service)
		case holder.pid != 0:
			others, fix = append(others, holder.String()), cmp.Or(fix, advice[holder.program])
		case h.DaemonAnswers:
			return Warn.Of(name, "in use, presumably by the running daemon; run as root to be sure")
		}
	}
	switch who := strings.Join(others, " and "); {
	case fix != "":
		return Fail.Of(name, "%s needs this port, but %s has it; %s", p.Service, who, fix)
	case who != "":
		return Fail.Of(name, "%s has this port: %v", who, refusal)
	}
	return Fail.Of(name, "%v", refusal)
}
