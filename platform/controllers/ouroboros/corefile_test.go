package ouroboros

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var testRewriter = rewriter{service: "ouroboros-proxy.own", clusterDomain: "cluster.local"}

func TestTheBlockComesAndGoesWithoutATrace(t *testing.T) {
	// "@" stands where the block belongs, with the indent and the ending that it should have.
	for _, text := range []string{
		".:53 {\n    errors\n    kubernetes cluster.local {\n       ttl 30\n    }\n    @\n}\n",
		".:53 {\r\n\treload\r\n\t@\r\n}",
		"# .:53 { }\nexample.org:53 {\n  log\n}\n.:5353 {\n}\nlocal., . { # }\n  template IN A {\n    answer \"} {{ .Name }}\"\n  }\n  @\n  }\n.:53 {\n}\n",
	} {
		var without, want strings.Builder
		for line := range strings.Lines(text) {
			if !strings.Contains(line, "@") {
				without.WriteString(line)
				want.WriteString(line)
				continue
			}
			for _, content := range []string{beginMarker, "new", endMarker} {
				want.WriteString(strings.Replace(line, "@", content, 1))
			}
		}
		got := without.String()
		for _, step := range []struct {
			rules []string
			want  string
		}{{nil, got}, {[]string{"old", "older"}, ""}, {[]string{"new"}, want.String()}, {[]string{"new"}, want.String()}, {nil, got}} {
			var err error
			if got, err = withBlock(got, step.rules); err != nil || step.want != "" && got != step.want {
				t.Errorf("with %q: got %v and\n%q, want\n%q", step.rules, err, got, step.want)
			}
		}
	}
}

func TestACorefileThatIsNotUnderstoodIsLeft(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "no .:53 server",
		"example.org {\n}\n":     "no .:53 server",
		".:53 {\n  cache {\n}\n": "not closed",
		".:53 { errors }\n":      "not at the start of a line",
	} {
		if _, err := withBlock(text, []string{"rule"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRulesAreFoundWithoutTheirMarkers(t *testing.T) {
	const stock = ".:53 {\n  rewrite name a.example.com b.example.com\n}\n"
	rules, _ := testRewriter.rules([]host{{name: "shop.example.com"}, {name: "*.example.com"}})
	whole, err := withBlock(stock, rules)
	must(t, err)
	for _, lost := range []string{beginMarker, endMarker, "# ==="} {
		damaged := regexp.MustCompile(`.*`+regexp.QuoteMeta(lost)+`.*\n`).ReplaceAllString(whole, "")
		repaired, _ := withBlock(damaged, rules)
		if stripped, _ := withBlock(damaged, nil); damaged == whole || repaired != whole || stripped != stock {
			t.Errorf("without %q: repaired to\n%s\nand stripped to\n%s", lost, repaired, stripped)
		}
	}
}

func TestWhichHostsAreDiverted(t *testing.T) {
	r := testRewriter
	r.domains = []string{"example.com", "local"}
	for name, want := range map[string]string{
		"Shop.Example.com.": "shop.example.com", "example.com": "example.com", "*.apps.example.com": "ouroboros.apps.example.com",
		"notexample.com": "", "*.com": "", "kubernetes.default.svc.cluster.local": "", "": "",
	} {
		if rules, _ := r.rules([]host{{name: name}, {name: name}}); len(rules) > 1 || divertedName(strings.Join(rules, "")+"\n") != want {
			t.Errorf("%q: got %q, want a rule for %q", name, rules, want)
		}
	}
	var many []host
	for i := range 10000 {
		many = append(many, host{name: fmt.Sprintf("host-%d.example.com", i)})
	}
	if rules, skipped := r.rules(many); len(strings.Join(rules, "")) > maxRuleBytes || len(rules)+len(skipped) != len(many) || len(rules) < 5000 {
		t.Errorf("%d rules, and %d skipped", len(rules), len(skipped))
	}
}

func TestAStarAllowsEveryDomainButTheClusters(t *testing.T) {
	r := testRewriter
	r.domains = []string{"*"}
	if rules, skipped := r.rules([]host{{name: "example.org"}, {name: "kubernetes.default.svc.cluster.local"}}); len(rules) != 1 || len(skipped) != 1 {
		t.Errorf("got the rules %q, and skipped %v", rules, skipped)
	}
}

func TestCoreDNSAnswersByTheRules(t *testing.T) {
	hosts := []host{{name: "shop.example.com"}, {name: "*.apps.example.com"}, {"*.deep.example.com", true}}
	harmful := []string{
		"a b.example.com", "a\n}.example.com", `"a.example.com`, "{$HOME}.example.com", "a#.example.com", "(.example.com", "*", "*.*.example.com",
		"regex", "stop", "192.0.2.1", "é.example.com", strings.Repeat("a", 64) + ".com", "a..com", "1.2.0.192.in-addr.arpa",
	}
	for _, name := range harmful {
		hosts = append(hosts, host{name: name})
	}
	rules, skipped := testRewriter.rules(hosts)
	if len(skipped) != len(harmful) {
		t.Errorf("got the rules %q", rules)
	}

	upstream, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer upstream.Close()
	go dns.ActivateAndServe(nil, upstream, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) { //nolint:errcheck // it ends with its socket
		name, address := query.Question[0].Name, net.IPv4(192, 0, 2, 1)
		if name == testRewriter.target() {
			address = net.IPv4(10, 96, 0, 99)
		}
		answer := new(dns.Msg).SetReply(query)
		answer.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address}}
		_ = w.WriteMsg(answer)
	}))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	text, err := withBlock(fmt.Sprintf(". {\n  bind 127.0.0.1\n  forward . %s\n}\n", upstream.LocalAddr()), rules)
	must(t, err)
	path := filepath.Join(t.TempDir(), "Corefile")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	server := exec.CommandContext(t.Context(), apitest.Program(t, "coredns"), "-conf", path, "-dns.port",
		fmt.Sprint(free.Addr().(*net.TCPAddr).Port))
	server.Stderr = t.Output()
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	for name, diverted := range map[string]bool{
		"shop.example.com.": true, "x.apps.example.com.": true, "x.y.deep.example.com.": true,
		"x.shop.example.com.": false, "apps.example.com.": false, "x.y.apps.example.com.": false, "xapps.example.com.": false,
		"_acme-challenge.apps.example.com.": false, "x.apps.example.com.default.svc.cluster.local.": false,
	} {
		var answer *dns.Msg
		apitest.Eventually(t, func() (err error) {
			answer, err = dns.Exchange(new(dns.Msg).SetQuestion(name, dns.TypeA), free.Addr().String())
			return err
		})
		if got := fmt.Sprint(answer.Answer); !strings.HasPrefix(got, "["+name) || strings.Contains(got, "10.96.0.99") != diverted {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
