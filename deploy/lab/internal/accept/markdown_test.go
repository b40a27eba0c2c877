package accept

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

func TestAReportHoldsNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"proxyconnect http://me:hunter2@proxy.example:3128: refused":                 "http://REDACTED@proxy.example:3128: refused",
		`Get "https://cdn.example/blob?Signature=hunter2": EOF`:                      `/blob?REDACTED": EOF`,
		"kubeadm join --token abcdef.hunter2hunter2ab --certificate-key hunter2":     "--token REDACTED --certificate-key REDACTED",
		"Authorization: Bearer hunter2hunter2hunter2":                                "Bearer REDACTED",
		"token eyJhunter2.hunter2.hunter2 expired":                                   "token REDACTED expired",
		"-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY----- then": "REDACTED then",
		"-----BEGIN PRIVATE KEY-----" + strings.Repeat("\nhunter2", 5000):            "KEY-----REDACTED",
		"pull registry.example/cilium:v1.19.6@sha256:0123 by 192.0.2.1":              "pull registry.example/cilium:v1.19.6@sha256:0123 by 192.0.2.1",
	} {
		report := Report{
			Facts: []fact{{"Fact", text}}, Notes: []string{text}, Logs: []rack.Log{{Title: "log", Text: text}},
			Results: []result{{Claim: "claim", Outcome: failed, Detail: text}},
		}
		if got := report.Markdown(); strings.Contains(got, "hunter2") || strings.Count(got, want) != 4 {
			t.Errorf("want %q four times in:\n%s", want, got)
		}
	}
	if got := redact("token=0a1b", "", "0a1b"); got != "token=REDACTED" {
		t.Errorf("a known secret leaves %q", got)
	}
}

func TestAReportFitsAnIssueAndKeepsTheEndOfEachLog(t *testing.T) {
	noise := strings.Repeat("``` "+strings.Repeat("é", 300)+"\n", 20)
	var report Report
	for _, c := range checks {
		report.Results = append(report.Results, result{Claim: c.claim, Outcome: failed, Detail: noise})
	}
	const logs = 4*maxMachines + 4 + maxPodLogs
	for i := range logs {
		report.Logs = append(report.Logs, rack.Log{Title: fmt.Sprint("log ", i), Text: noise + "the cause"})
	}
	got := report.Markdown()
	if len(got) > maxReport || strings.Count(got, "the cause\n") != logs {
		t.Errorf("it has %d bytes, and the ends of %d logs", len(got), strings.Count(got, "the cause\n"))
	}
	if fences := strings.Count(got, "```"); fences != 2*(logs+len(checks)) {
		t.Errorf("it has %d code fences", fences)
	}
}
