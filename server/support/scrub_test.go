package support

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestAKnownSecretIsMaskedInEachSpelling(t *testing.T) {
	for _, secret := range []string{`p@ss w"o\rd/<é>%'&+1`, "calvin", "s3cret-of-some-length"} {
		s := newScrubber()
		s.add(secret)
		asJSON, _ := json.Marshal(secret)
		for _, spelling := range []string{
			secret, url.QueryEscape(secret), url.PathEscape(secret), url.User(secret).String(),
			strings.Trim(string(asJSON), `"`), strings.Trim(strconv.Quote(strings.Trim(strconv.Quote(secret), `"`)), `"`),
			base64.RawStdEncoding.EncodeToString([]byte(secret)),
			base64.RawStdEncoding.EncodeToString([]byte("a:" + secret)),
			base64.RawStdEncoding.EncodeToString([]byte("ab:" + secret)),
			base64.RawURLEncoding.EncodeToString([]byte("abc:" + secret + "\n")),
		} {
			if got := s.text("got " + spelling + " here\n"); got != "got xxxxx here\n" {
				t.Errorf("%s became %q", spelling, got)
			}
		}
	}
}

func TestShapesAreMaskedAndTheRestIsKept(t *testing.T) {
	s := newScrubber()
	for _, secret := range []string{"root", "abcdefghij", "ghijklmnop"} {
		s.add(secret)
	}
	keyLine := strings.Repeat("MIIEvQ9x", 8)
	for text, want := range map[string]string{
		"abcdefghijklmnop":                         "xxxxx",
		`chroot as root, rooted\nroot`:             `chroot as xxxxx, rooted\nxxxxx`,
		"via http://bob:o@ld@proxy:3128/a@b":       "via http://xxxxx@proxy:3128/a@b",
		"GET /a?v=1&access_token=old&b=2":          "GET /a?v=1&access_token=xxxxx&b=2",
		"ticket%3DABCDEFGHIJKLMNOPQRSTUVW234.5254": "ticket%xxxxx.5254",
		`--token a1b2c3.0123456789abcdef `:         `--token a1b2c3.xxxxx `,
		"core:$6$salt$ab./cdefgh:19000":            "core:xxxxx:19000",
		`"Authorization":["Bearer old"]`:           `"Authorization":["Bearer xxxxx"]`,
		`password="a b" user=c`:                    `password=xxxxx user=c`,
		"jwt eyJhbGciOiJS.eyJzdWIiOiJ4.c2ln ends":  "jwt xxxxx ends",
		"source data:,old%20file ends":             "source data:,xxxxx ends",
		"u[1]: " + keyLine + "\n":                  "u[1]: xxxxx\n",

		"--certificate-key " + strings.Repeat("0f", 32):                                  "--certificate-key xxxxx",
		"Using certificate key:\nu[1]: 0f0f\nu[1]: next\n":                               "Using certificate key:\nu[1]: xxxxx\nu[1]: next\n",
		`a "-----BEGIN PRIVATE KEY-----\nAb\n-----END PRIVATE KEY-----" b`:               `a "-----BEGIN PRIVATE KEY-----xxxxx-----END PRIVATE KEY-----" b`,
		"-----BEGIN EC PRIVATE KEY-----\nu: Ab==\n-----END EC PRIVATE KEY-----\nu: on\n": "-----BEGIN EC PRIVATE KEY-----\nu: xxxxx\n-----END EC PRIVATE KEY-----\nu: on\n",
	} {
		if got := s.text(text); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		}
	}
	if got := s.text(ordinaryLog); got != ordinaryLog {
		t.Errorf("a log without secrets became:\n%s", got)
	}
}

const ordinaryLog = `2026-05-17T14:30:01+00:00 kubelet[912]: E0517 14:30:01.123456 912 pod_workers.go:1301] "Error syncing pod, skipping" err="failed to \"StartContainer\" for \"etcd\" with CrashLoopBackOff" pod="kube-system/etcd-cp1" podUID="7d1c0a52-6f0e-4a53-9a0b-0c1d2e3f4a5b"
2026-05-17T14:30:02+00:00 containerd[801]: level=info msg="PullImage registry.k8s.io/etcd@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
2026-05-17T14:30:03+00:00 kubelet[912]: Event{ObjectMeta:{coredns-5d78c9869d.17a8b3c4d5e6f708} metadata:{a,b} Reason:NodeHasSufficientMemory secret="kube-system/tls"
2026-05-17T14:30:04+00:00 systemd[1]: Started containerd.service, from /usr/lib/systemd/system/containerd.service, for cozystack.metallb
`

func TestTheRacksFreeTextIsMaskedWhereALogQuotesIt(t *testing.T) {
	rack := &inventory.Rack{
		Settings: inventory.Settings{
			Butane: []inventory.Snippet{"systemd:\n  units:\n    - name: containerd.service\n      contents: |\n" +
				"        Environment=DB_PASSWORD=hunter-two\n        ExecStart=/opt/agent --enrol 9f8e7d6c5b4a39\n"},
			Ignition: []inventory.Snippet{`{"storage":{"files":[{"contents":{"source":"data:,a%20line%20in%20a%20file%0A"}}]}}`},
			Install:  inventory.Hooks{After: []string{"register --token 'open sesame'"}},
		},
		Files:      map[string]inventory.File{"psk": {Text: "correct horse battery\n"}},
		Platform:   inventory.Platform{Values: map[string]any{"a": []any{"cozystack.metallb", "value of a chart"}, "apiKey": "tiny"}},
		Kubernetes: &inventory.Kubernetes{Balancer: inventory.Balancer{HAProxy: "stats auth ops:letmein"}},
		Upstreams:  inventory.Upstreams{Flatcar: "https://me:mirror%2Fword@mirror.example.com"},
	}
	before, _ := json.Marshal(rack)
	s := newScrubber()
	s.addRack(rack)
	shown, _ := rack.WithoutFreeText()
	document, _ := json.Marshal(shown)
	for _, secret := range []string{
		"hunter-two", "9f8e7d6c5b4a39", "a line in a file", "open sesame", "correct horse battery", "value of a chart", "tiny",
		"stats auth ops:letmein", "mirror/word",
	} {
		if got := s.text("got " + secret + "."); got != "got xxxxx." || strings.Contains(string(document), secret) {
			t.Errorf("%q became %q, and the rack is %s", secret, got, document)
		}
	}
	if got := s.text(ordinaryLog); got != ordinaryLog {
		t.Errorf("a log without secrets became:\n%s", got)
	}
	if after, _ := json.Marshal(rack); !slices.Equal(before, after) {
		t.Errorf("the stored rack became %s", after)
	}

	rack.Files["huge"] = inventory.File{Text: strings.Repeat("x", maxFreeTextBytes)}
	s = newScrubber()
	if s.addRack(rack); s.skippedTexts != 1 || s.text("correct horse battery") != "xxxxx" {
		t.Errorf("%d texts were skipped, and only the huge one should be", s.skippedTexts)
	}
}

func TestJSONStaysValid(t *testing.T) {
	s := newScrubber()
	s.add(`quo"te\`)
	s.add("1234")
	got := string(s.json([]byte(`{"a": ["is quo\"te\\", "password=x", ""], "n": 1234}`)))
	if want := `{"a": ["is xxxxx", "password=xxxxx", ""], "n": 1234}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheDefaultIsTheCoreAndSomeStuckMachines(t *testing.T) {
	stuck := inventory.MachineStatus{Diagnosis: &inventory.Diagnosis{}, AgentKey: "key"}
	views := []inventory.MachineView{
		{Machine: inventory.Machine{Name: "fine"}, Status: inventory.MachineStatus{AgentKey: "key"}},
		{Machine: inventory.Machine{Name: "no-agent"}, Status: inventory.MachineStatus{Diagnosis: stuck.Diagnosis}},
	}
	var want []string
	for i := range maxDefaultStuck + 2 {
		views = append(views, inventory.MachineView{Machine: inventory.Machine{Name: fmt.Sprint("w", i)}, Status: stuck})
		want = append(want, fmt.Sprint("w", i))
	}
	views = append(views, inventory.MachineView{Machine: inventory.Machine{Name: "cp1", Roles: []inventory.Role{inventory.ControlPlane}}})
	if got := defaultMachines(views); !slices.Equal(got, append(want[:maxDefaultStuck], "cp1")) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkScrub(b *testing.B) {
	s, text := newScrubber(), strings.Repeat(ordinaryLog, maxLogBytes/len(ordinaryLog))
	for i := range 1000 {
		s.add(fmt.Sprintf("%x-password", i*7919))
	}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		s.text(text)
	}
}
