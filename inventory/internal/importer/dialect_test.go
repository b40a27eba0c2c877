package importer_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

var encodings = []encoding.Encoding{
	unicode.UTF8, unicode.UTF8BOM, charmap.Windows1252,
	unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

var lineEnds = []string{"\n", "\r\n", "\r"}

func save(t *testing.T, text, lineEnd string, as encoding.Encoding) string {
	t.Helper()
	saved, err := as.NewEncoder().String(strings.ReplaceAll(text, "\n", lineEnd))
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestHowAFileIsSavedChangesNothing(t *testing.T) {
	for _, name := range samples {
		text := sample(t, name)
		want := transcript(mustLoad(t, text))
		for _, as := range encodings {
			for _, lineEnd := range lineEnds {
				if diff := cmp.Diff(want, transcript(mustLoad(t, save(t, text, lineEnd, as)))); diff != "" {
					t.Errorf("%s in %v with %q: %s", name, as, lineEnd, diff)
				}
			}
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

type server struct {
	name, address, role string
	macs                []net.HardwareAddr
}

func randomServers(r *rand.Rand) []server {
	servers := make([]server, 1+r.IntN(6))
	for i := range servers {
		s := &servers[i]
		s.name = fmt.Sprintf("%s%d", pick(r, "node", "0", "1e", "r1-u"), i)
		s.address = fmt.Sprintf("10.0.%d.%d%s", r.IntN(2), 10+i, pick(r, "", "/24"))
		s.role = pick(r, "control-plane", "worker", "")
		for j := range 1 + r.IntN(2) {
			s.macs = append(s.macs, net.HardwareAddr{byte(2 * r.IntN(128)), byte(r.IntN(256)), 0, byte(1 + r.IntN(255)), byte(i), byte(j)})
		}
	}
	return servers
}

func spell(r *rand.Rand, mac net.HardwareAddr) string {
	b := []byte(mac)
	return pick(r,
		mac.String(), strings.ReplaceAll(mac.String(), ":", "-"), fmt.Sprintf("% x", b), fmt.Sprintf("%x", b),
		fmt.Sprintf("%x.%x.%x", b[:2], b[2:4], b[4:]), fmt.Sprintf("%x-%x", b[:3], b[3:]),
		fmt.Sprintf("%x:%x:%x:%x:%x:%x", b[0], b[1], b[2], b[3], b[4], b[5]),
	)
}

func cleanSheet(servers []server) string {
	var text strings.Builder
	text.WriteString("name,mac,address,role\n")
	for _, s := range servers {
		fmt.Fprintf(&text, "%s,%s,%s,%s\n", s.name, strings.Trim(fmt.Sprint(s.macs), "[]"), s.address, s.role)
	}
	return text.String()
}

func untidySheet(r *rand.Rand, servers []server) string {
	separator, order := pick(r, ",", ";", "\t", "|"), r.Perm(5)
	var text strings.Builder
	write := func(cells ...string) {
		var line []string
		for _, i := range order {
			cell := pick(r, strings.ToLower, strings.ToUpper)(cells[i])
			if strings.ContainsAny(cell, separator+"\n") || r.IntN(3) == 0 {
				cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
			line = append(line, pick(r, "", " ", "\u00a0")+cell+pick(r, "", "  ", "\u00a0"))
		}
		text.WriteString(strings.Join(line, separator) + strings.Repeat(separator, r.IntN(3)) + "\n")
		text.WriteString(pick(r, "", "", "\n", strings.Repeat(separator, 4)+"\n"))
	}
	text.WriteString(pick(r, "", "sep="+separator+"\n") + pick(r, "", "Büro 3: names, MAC addresses\n\n", "MAC addresses"+separator+"\n"))
	write(pick(r, "Name", "host_name", "Server"), pick(r, "MAC Address", "macs", "PXE MAC"),
		pick(r, "IP", "ip_address", "IPv4 Address"), "Role", "Notes")
	for _, s := range servers {
		var macs []string
		for _, mac := range s.macs {
			macs = append(macs, spell(r, mac))
		}
		write(s.name, strings.Join(macs, pick(r, ", ", ";", "|", "\n")), s.address, s.role,
			pick(r, "", `3.5" bays`, "a, b; c", "two\nlines", "Größe"))
	}
	return text.String()
}

func TestEveryDialectOfASheetGivesTheSameRack(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		servers := randomServers(r)
		want := mustLoad(t, cleanSheet(servers)).YAML
		untidy := untidySheet(r, servers)
		got := mustLoad(t, save(t, untidy, pick(r, lineEnds...), pick(r, encodings...))).YAML
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Fatalf("seed %d:\n%s\n%s", seed, untidy, diff)
		}

		file, err := rackfile.Parse(got)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, got)
		}
		if !slices.EqualFunc(servers, file.Rack.Machines, func(s server, m inventory.Machine) bool {
			return m.Name == s.name && fmt.Sprint(m.MACs) == fmt.Sprint(s.macs) && m.Address.String() == strings.TrimSuffix(s.address, "/24") &&
				m.Has(inventory.ControlPlane) == (s.role == "control-plane")
		}) {
			t.Fatalf("seed %d: %v became:\n%s", seed, servers, got)
		}
	}
}
