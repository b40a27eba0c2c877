package bmc

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const cycled = "1 {Once Pxe UEFI}, 1 ForceOff, 1 On"

type switchCases map[string]struct {
	quirk           func(*mock)
	request         inventory.PowerRequest
	writes, failure string
}

func TestRedfish(t *testing.T) {
	switchCases{
		"netboot":             {func(*mock) {}, netboot, cycled, ""},
		"netboot from off":    {func(m *mock) { m.power = "Off" }, netboot, "1 {Once Pxe UEFI}, 1 On", ""},
		"off":                 {func(*mock) {}, off, "1 ForceOff", ""},
		"already off":         {func(m *mock) { m.power = "Off" }, off, "", ""},
		"already on":          {func(*mock) {}, on, "", ""},
		"on while going off":  {func(m *mock) { m.power = "PoweringOff" }, on, "1 On", ""},
		"on while coming on":  {func(m *mock) { m.power = "PoweringOn" }, on, "", ""},
		"on would not boot":   {func(*mock) {}, inventory.PowerRequest{Action: inventory.PowerOn, Netboot: true}, "", "already on"},
		"mode is right":       {func(m *mock) { m.boot.Mode = "UEFI" }, netboot, "1 {Once Pxe }, 1 ForceOff, 1 On", ""},
		"has no mode":         {func(m *mock) { m.boot.Mode = "" }, netboot, "1 {Once Pxe }, 1 ForceOff, 1 On", ""},
		"forgets when off":    {func(m *mock) { m.forgets = true }, netboot, "1 {Once Pxe UEFI}, 1 ForceOff, 1 {Once Pxe }, 1 On", ""},
		"refuses its own tag": {func(m *mock) { m.accepts = func(ifMatch, _ string) bool { return ifMatch == "*" } }, netboot, cycled, ""},
		"refuses any tag":     {func(m *mock) { m.accepts = func(ifMatch, _ string) bool { return ifMatch == "" } }, netboot, cycled, ""},
		"lists no resets":     {func(m *mock) { m.resetTypes = nil }, netboot, cycled, ""},
		"has other resets": {
			func(m *mock) { m.resetTypes = []string{"GracefulShutdown", "PushPowerButton"} }, netboot,
			"1 {Once Pxe UEFI}, 1 GracefulShutdown, 1 PushPowerButton", "",
		},
		"cannot switch off": {func(m *mock) { m.resetTypes = []string{"Nmi"} }, off, "", `no way to power off, only ["Nmi"]`},
		"cannot switch on": {func(m *mock) { m.resetTypes = []string{"ForceOff"} }, netboot,
			"1 {Once Pxe UEFI}, 1 ForceOff", "off, but not on again"},
		"has no System":   {func(m *mock) { m.systems = nil }, off, "", "no System"},
		"has two Systems": {func(m *mock) { m.systems = []string{"a", "b"} }, off, "", "/redfish/v1/Systems/a, /redfish/v1/Systems/b"},
		"ignores the netboot": {
			func(m *mock) { m.ignores, m.boot.Target = http.MethodPatch, "Pxe" },
			netboot, "", "ignored it, and reads back Disabled/Pxe/Legacy",
		},
		"ignores the mode": {
			func(m *mock) { m.ignores, m.boot = http.MethodPatch, override{"Once", "Pxe", "Legacy"} },
			netboot, "", "reads back Once/Pxe/Legacy",
		},
	}.run(t)
}

func (cases switchCases) run(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			m := newMock()
			c.quirk(m)
			target, _ := m.serve(t)
			status, err := target.Switch(t.Context(), c.request)
			if c.failure != "" {
				wantError(t, err, c.failure)
			} else if state, _ := target.State(t.Context()); err != nil || state != status.State ||
				(state == inventory.PoweredOff) != (c.request == off) {
				t.Errorf("got %+v and %v, and it is %s", status, err, state)
			}
			if got := m.written(); got != c.writes {
				t.Errorf("wrote %q, want %q", got, c.writes)
			}
		})
	}
}

func TestAnIgnoredResetIsAFailure(t *testing.T) {
	m := newMock()
	m.ignores = http.MethodPost
	target, _ := m.serve(t)
	target.Timeout = 20 * time.Millisecond
	_, err := target.Switch(t.Context(), inventory.PowerRequest{Action: inventory.PowerCycle})
	wantError(t, err, "accepted the request to power off, but the power is still on")
}

func TestOneSystemOfSeveralInEachMode(t *testing.T) {
	for firmware, want := range map[Firmware]string{Legacy: "b {Once Pxe Legacy}, b On", Unknown: "b {Once Pxe }, b On"} {
		m := newMock()
		m.systems, m.power, m.boot.Mode = []string{"a", "b"}, "Off", "UEFI"
		target, _ := m.serve(t)
		target.Firmware = firmware
		target.BMC.Address += "/redfish/v1/Systems/b"
		if _, err := target.Switch(t.Context(), netboot); err != nil || m.written() != want {
			t.Errorf("got %v and %q, want %q", err, m.written(), want)
		}
	}
}

func TestCertificates(t *testing.T) {
	m := newMock()
	target, server := m.serve(t)
	pin := fmt.Sprintf("bmc.fingerprint: %x", sha256.Sum256(server.Certificate().Raw))

	target.BMC.Fingerprint = strings.Repeat("0", 64)
	_, err := target.State(t.Context())
	wantError(t, err, "not the pinned one; if you know why it changed, set "+pin)

	target.BMC.Fingerprint = ""
	_, err = target.State(t.Context())
	wantError(t, err, pin)

	target.BMC.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	misnamed := target
	misnamed.BMC.Address = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	_, err = misnamed.State(t.Context())
	wantError(t, err, "not localhost")
	if m.requests > 0 {
		t.Errorf("%d requests reached a BMC that was not trusted", m.requests)
	}

	_, err = target.State(t.Context())
	must(t, err)
	target.Password = "wrong"
	_, err = target.State(t.Context())
	wantError(t, err, "refuses the user name or the password")
}

func TestThePasswordGoesNowhereElse(t *testing.T) {
	other := newMock()
	_, elsewhere := other.serve(t)
	for want, answer := range map[string]http.HandlerFunc{
		"which is not bmc.address": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
		},
		`400 Bad Request: "no use for xxxxx in Basic xxxxx"`: func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"error": {"@Message.ExtendedInfo": [{"Message": "no use for %s in %s"}]}}`,
				password, r.Header.Get("Authorization"))
		},
		"500 Internal Server Error": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, password, http.StatusInternalServerError)
		},
		"not Redfish": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"too large":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", maxAnswerBytes+1)) },
	} {
		m := newMock()
		m.instead = answer
		target, _ := m.serve(t)
		_, err := target.State(t.Context())
		wantError(t, err, want)
	}
	if other.requests > 0 {
		t.Error("a redirect was followed")
	}
}
