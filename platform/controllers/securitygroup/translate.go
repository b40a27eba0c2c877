package securitygroup

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// policy is the part of a CiliumNetworkPolicy that we read. Others' specs have more than these types hold.
type policy struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   any `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type policySpec struct {
	EndpointSelector selector     `json:"endpointSelector"`
	Ingress          []policyRule `json:"ingress,omitempty"`
	Egress           []policyRule `json:"egress,omitempty"`
}

type selector struct {
	MatchLabels map[string]string `json:"matchLabels"`
}

// policyRule may have one kind of peer, or Cilium refuses the whole policy.
type policyRule struct {
	FromEndpoints []selector    `json:"fromEndpoints,omitempty"`
	FromCIDR      []string      `json:"fromCIDR,omitempty"`
	ToEndpoints   []selector    `json:"toEndpoints,omitempty"`
	ToCIDR        []string      `json:"toCIDR,omitempty"`
	ToFQDNs       []fqdn        `json:"toFQDNs,omitempty"`
	ToPorts       []policyPorts `json:"toPorts,omitempty"`
}

func (r policyRule) hasPeers() bool {
	return len(r.FromEndpoints)+len(r.FromCIDR)+len(r.ToEndpoints)+len(r.ToCIDR)+len(r.ToFQDNs) > 0
}

type policyPorts struct {
	Ports []policyPort `json:"ports"`
	Rules *dnsRules    `json:"rules,omitempty"`
}

type policyPort struct {
	Port     string `json:"port"`
	Protocol string `json:"protocol"`
}

type dnsRules struct {
	DNS []fqdn `json:"dns"`
}

// dnsRule lets Cilium see the answers from which it learns the addresses of toFQDNs.
var dnsRule = policyRule{
	ToEndpoints: []selector{{map[string]string{"k8s:io.kubernetes.pod.namespace": "kube-system", "k8s:k8s-app": "kube-dns"}}},
	ToPorts:     []policyPorts{{Ports: []policyPort{{"53", "ANY"}}, Rules: &dnsRules{[]fqdn{{MatchPattern: "*"}}}}},
}

// translate returns nil for a group without rules, since Cilium refuses a policy that has none.
func translate(group *securityGroup) *policySpec {
	if len(group.Spec.Ingress)+len(group.Spec.Egress) == 0 {
		return nil
	}
	spec := &policySpec{EndpointSelector: membersOf(group.Name)}
	for _, r := range group.Spec.Ingress {
		spec.Ingress = append(spec.Ingress, perPeerKind(r.ToPorts, policyRule{FromEndpoints: selectors(r.FromApp, r.FromSG)},
			policyRule{FromCIDR: networks(r.FromCIDR)})...)
	}
	for _, r := range group.Spec.Egress {
		spec.Egress = append(spec.Egress, perPeerKind(r.ToPorts, policyRule{ToEndpoints: selectors(r.ToApp, r.ToSG)},
			policyRule{ToCIDR: networks(r.ToCIDR)}, policyRule{ToFQDNs: names(r.ToFQDNs)})...)
	}
	if slices.ContainsFunc(spec.Egress, func(r policyRule) bool { return len(r.ToFQDNs) > 0 }) {
		spec.Egress = append(spec.Egress, dnsRule)
	}
	// A rule that allows nothing is how Cilium is told to deny a whole direction.
	if len(group.Spec.Ingress) > 0 && len(spec.Ingress) == 0 {
		spec.Ingress = []policyRule{{}}
	}
	if len(group.Spec.Egress) > 0 && len(spec.Egress) == 0 {
		spec.Egress = []policyRule{{}}
	}
	return spec
}

func perPeerKind(ports []portRule, kinds ...policyRule) []policyRule {
	rules := slices.DeleteFunc(kinds, func(r policyRule) bool { return !r.hasPeers() })
	if len(rules) == 0 && len(ports) > 0 {
		rules = []policyRule{{}} // Ports alone are open to any peer.
	}
	for i := range rules {
		rules[i].ToPorts = translatePorts(ports)
	}
	return rules
}

// everyPort is Cilium's word for what an empty port means.
const everyPort = "0"

func translatePorts(rules []portRule) (translated []policyPorts) {
	for _, rule := range rules {
		var ports []policyPort
		for _, p := range rule.Ports {
			port := everyPort
			if p.Port != nil {
				port = cmp.Or(p.Port.String(), everyPort)
			}
			ports = append(ports, policyPort{port, cmp.Or(strings.ToUpper(p.Protocol), "ANY")})
		}
		translated = append(translated, policyPorts{Ports: collect.Or(ports, []policyPort{{everyPort, "ANY"}})})
	}
	return translated
}

func membersOf(group string) selector {
	return selector{map[string]string{membershipPrefix + group: ""}}
}

func selectors(applications []application, groups []string) []selector {
	all := collect.Map(applications, func(a application) selector { return selector{a.withDefault().labels()} })
	return append(all, collect.Map(groups, membersOf)...)
}

// networks gives a bare address the prefix length that Cilium's CRD demands.
func networks(cidrs []string) (all []string) {
	for _, cidr := range cidrs {
		if addr, err := netip.ParseAddr(cidr); err == nil {
			cidr = netip.PrefixFrom(addr, addr.BitLen()).String()
		}
		all = append(all, cidr)
	}
	return all
}

// names splits an entry that has both fields, which Cilium refuses.
func names(entries []fqdn) (all []fqdn) {
	for _, entry := range entries {
		all = append(all, fqdn{MatchName: entry.MatchName}, fqdn{MatchPattern: entry.MatchPattern})
	}
	return slices.DeleteFunc(all, func(f fqdn) bool { return f == fqdn{} })
}
