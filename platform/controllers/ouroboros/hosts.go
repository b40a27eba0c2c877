// Package ouroboros lets pods call the cluster's own public names when the ingress
// demands a PROXY header. Their traffic would skip the balancer that adds it, so a
// controller has CoreDNS lead those names to a proxy that does.
package ouroboros

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// maxRuleBytes leaves half of a ConfigMap to the rest of the Corefile.
const maxRuleBytes = 512 << 10

// host is a name that may start with "*.".
type host struct {
	name string
	// deep lets the star stand for several labels, as the Gateway API's does.
	deep bool
}

// rewriter turns hosts into CoreDNS's rules.
type rewriter struct {
	// service is the proxy's, as NAME.NAMESPACE.
	service, clusterDomain string
	// domains, if there are any, are the only ones that may be diverted. "*" stands for any.
	domains []string
}

func within(name, domain string) bool { return name == domain || strings.HasSuffix(name, "."+domain) }

func (r rewriter) target() string { return r.service + ".svc." + r.clusterDomain + "." }

// rules returns a line for each host, in order, and says why any is left out.
func (r rewriter) rules(hosts []host) (rules []string, skipped map[string]string) {
	skipped = map[string]string{}
	slices.SortFunc(hosts, func(a, b host) int { return cmp.Compare(a.name, b.name) })
	seen, size := map[string]bool{}, 0
	for _, h := range hosts {
		rule, err := r.rule(h)
		switch {
		case h.name == "" || seen[rule]:
		case err != nil:
			skipped[h.name] = err.Error()
		case size+len(rule) > maxRuleBytes:
			skipped[h.name] = fmt.Sprintf("the rules are at their limit of %d KiB", maxRuleBytes>>10)
		default:
			rules, seen[rule], size = append(rules, rule), true, size+len(rule)
		}
	}
	return rules, skipped
}

func (r rewriter) rule(h host) (string, error) {
	name, wild := strings.CutPrefix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(h.name)), "."), "*.")
	_, notAnAddress := netip.ParseAddr(name)
	switch {
	// IsDomain admits nothing that a Corefile or a regular expression gives a meaning to, but dots.
	case !inventory.IsDomain(name) || !strings.Contains(name, ".") || len(name) > 253 || notAnAddress == nil:
		return "", errors.New("the host is not a DNS name of two labels or more")
	case within(name, r.clusterDomain) || within(name, "arpa") || wild && within(r.clusterDomain, name):
		return "", errors.New("the cluster's own names are never diverted")
	case len(r.domains) > 0 && !slices.ContainsFunc(r.domains, func(domain string) bool { return domain == "*" || within(name, domain) }):
		return "", errors.New("the host is outside controller.domains")
	case !wild:
		return "rewrite name " + name + " " + r.target(), nil
	}
	// With no underscore, so that _acme-challenge still has its own records.
	star := "[-a-z0-9]+"
	if h.deep {
		star = "[-a-z0-9.]+"
	}
	// Without "answer auto", clients would drop an answer for a name that they did not ask for.
	return fmt.Sprintf("rewrite name regex ^%s[.]%s[.]$ %s answer auto", star, strings.ReplaceAll(name, ".", "[.]"), r.target()), nil
}

var ruleName = regexp.MustCompile(`(?m)^\s*rewrite name (?:regex \S*?\+)?(\S+?)(?:\[\.\]\$)? `)

// divertedName returns a name that the first of some rules diverts, if there is one.
func divertedName(rules string) string {
	match := ruleName.FindStringSubmatch(rules)
	if match == nil {
		return ""
	}
	if domain, wild := strings.CutPrefix(match[1], "[.]"); wild {
		return "ouroboros." + strings.ReplaceAll(domain, "[.]", ".")
	}
	return match[1]
}
