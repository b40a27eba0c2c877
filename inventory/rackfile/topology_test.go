package rackfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestTopologies(t *testing.T) {
	const cp = "control-plane"
	for _, tc := range []struct{ cp1, w1, w2, endpoint, want string }{
		{cp, "worker", "worker", "", "192.0.2.11:6443 bind 6443 [control-plane node] [node]"},
		{cp, "worker", "worker", "192.0.2.10:443",
			"192.0.2.10:443 bind 443 [control-plane keepalived node] [node] a virtual address with one member"},
		{cp, cp, "worker", "192.0.2.10", "etcd would have 2 members"},
		{cp, cp, cp, "192.0.2.11", "the API is lost with that machine"},
		{cp, cp, cp, "", "is required with several"},
		{cp, cp, cp, "API.example.com:443", "api.example.com:443 bind 6443 [control-plane node] [control-plane node]"},
		{cp, cp, cp, "192.0.2.10\n  balancer: {external: true}", "bind 6443 [control-plane node]"},
		{cp, cp, cp, "192.0.2.254\n  balancer: {external: true}", "192.0.2.254:6443 bind 6443"},
		{cp, cp, cp, "api.example.com\n  balancer: {address: 192.0.2.10}", "api.example.com:6443 bind 6443 [control-plane keepalived node]"},
		{"[control-plane, etcd]", cp, cp, "192.0.2.10", "[control-plane keepalived node] [control-plane keepalived node]"},
		{"[control-plane, etcd]", "etcd", "[etcd, worker]", "", "[control-plane etcd node] [etcd]"},
		{"[control-plane, load-balancer]", "load-balancer", "worker", "192.0.2.10",
			"bind 6444 [control-plane haproxy keepalived node] [haproxy keepalived]"},
		{cp, "load-balancer", "load-balancer", "192.0.2.10:443", "bind 6443 [control-plane node] [haproxy keepalived]"},
		{cp, "load-balancer", "worker", "", "192.0.2.21:6443 bind 6443 [control-plane node] [haproxy]"},
		{cp, "load-balancer", "worker", "192.0.2.10", "add a second load-balancer"},
	} {
		file, err := RulesWith(nil).Parse("rack.yaml", []byte(example(t, "192.0.2.10\n", tc.endpoint+"\n", "[control-plane]", tc.cp1,
			"name: w1", "name: w1\n    roles: "+tc.w1, "name: w2", "name: w2\n    address: 192.0.2.22\n    roles: "+tc.w2)))
		got := fmt.Sprint(err)
		if err == nil {
			r := file.Rack
			got = fmt.Sprint(r.Topology().Endpoint.HostPort(), " bind ", r.Topology().BindPort, " ", r.DutiesOf(r.Machines[0]),
				r.DutiesOf(r.Machines[1]))
			for _, warning := range file.Warnings {
				got += " " + strings.TrimPrefix(warning.Message, "192.0.2.10 is ")
			}
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
