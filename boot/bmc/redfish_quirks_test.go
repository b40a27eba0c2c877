package bmc

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const conflict = "Base.1.18.ActionParameterValueConflict"

// refuse has the mock refuse the first writes that match, or all of them if times is negative.
func (m *mock) refuse(times, status int, message string, matches func(path string, body change) bool) {
	m.refuses = func(path string, body change) (int, string) {
		if times == 0 || !matches(path, body) {
			return 0, ""
		}
		times--
		return status, message
	}
}

func anyWrite(string, change) bool           { return true }
func powersOn(_ string, body change) bool    { return body.ResetType == "On" }
func toTheSystem(path string, _ change) bool { return path == "" }

func TestABusyBMC(t *testing.T) {
	// So many refusals take a minute and more outside the tests.
	aMinute := int(time.Minute/(retryPause*NewTarget(inventory.Machine{BMC: &inventory.BMC{}}, nil, "").Interval)) + 1
	const offOnly = "1 {Once Pxe UEFI}, 1 ForceOff"
	switchCases{
		"iDRAC10 settles":                     {func(m *mock) { m.refuse(aMinute, 409, conflict, powersOn) }, netboot, cycled, ""},
		"iDRAC10 never settles":               {func(m *mock) { m.refuse(-1, 409, conflict, powersOn) }, netboot, offOnly, `not on again: it answered 409 Conflict: "Base`},
		"iDRAC9 reloads":                      {func(m *mock) { m.refuse(3, 500, "IDRAC.2.8.SYS518", anyWrite) }, netboot, cycled, ""},
		"iLO settles":                         {func(m *mock) { m.refuse(3, 400, "iLO.2.15.InvalidOperationForSystemState", powersOn) }, netboot, cycled, ""},
		"unavailable":                         {func(m *mock) { m.refuse(3, 503, "", anyWrite) }, netboot, cycled, ""},
		"a write that failed is not repeated": {func(m *mock) { m.refuse(1, 500, "", anyWrite) }, off, "", "500"},
		"it got there meanwhile": {func(m *mock) {
			m.refuse(1, 409, "IDRAC.2.8.PSU502", func(string, change) bool { m.power = "Off"; return true })
		}, off, "", ""},
		"the button is not pushed on a machine that is coming on": {func(m *mock) {
			m.power, m.resetTypes = "Off", []string{"PushPowerButton"}
			m.refuse(1, 503, "", func(string, change) bool { m.power = "PoweringOn"; return true })
		}, on, "", ""},
		"the answer is lost with the link": {func(m *mock) {
			m.refuse(1, 0, "", func(_ string, body change) bool {
				if body.ResetType == "ForceOff" {
					m.power = "PoweringOff"
					panic(http.ErrAbortHandler)
				}
				return false
			})
		}, netboot, "1 {Once Pxe UEFI}, 1 On", ""},
		"iLO in its self-test, and a moment after": {func(m *mock) {
			late := 2
			m.refuse(-1, 400, "iLO.2.15.UnableToModifyDuringSystemPOST", func(path string, _ change) bool {
				if m.power == "Off" {
					late--
				}
				return path == "" && late >= 0
			})
		}, netboot, "1 ForceOff, 1 {Once Pxe UEFI}, 1 On", ""},
	}.run(t)
}

func TestTheLimitEndsAWaitWithTheBMCsRefusal(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m, tries := newMock(), 0
	m.power = "Off"
	m.refuse(-1, 409, conflict, func(string, change) bool {
		if tries++; tries == 2 {
			cancel()
		}
		return true
	})
	target, _ := m.serve(t)
	_, err := target.Switch(ctx, on)
	wantError(t, err, conflict)
}

func TestWhichReadsAreRepeated(t *testing.T) {
	for status, c := range map[int]struct{ failures, requests int }{
		503: {busyReadTries - 1, busyReadTries}, 500: {1, 2}, 502: {9, 2}, 0: {1, 2}, 404: {9, 1},
		401: {9, 1}, // More would lock the account.
	} {
		m, requests := newMock(), 0
		m.instead = func(w http.ResponseWriter, _ *http.Request) {
			switch requests++; {
			case requests > c.failures:
				fmt.Fprint(w, `{"PowerState": "On"}`)
			case status == 0:
				panic(http.ErrAbortHandler)
			default:
				w.WriteHeader(status)
			}
		}
		target, server := m.serve(t)
		target.BMC.Address += systemPath
		_, err := target.State(t.Context())
		server.Close()
		if requests != c.requests || (err == nil) != (c.requests > c.failures) {
			t.Errorf("%d: got %v after %d requests", status, err, requests)
		}
	}
}

func TestBootOverrides(t *testing.T) {
	const readOnly, inSettings = "Base.1.18.PropertyNotWritable", "1/Settings {Once Pxe }, 1 ForceOff, 1 On"
	lacksMode := func(_ string, body change) bool { return body.ResetType == "" && body.Boot.Mode == "" }
	iDRAC10 := func(m *mock) {
		m.boot, m.settings = override{Mode: "UEFI"}, &override{"Disabled", "None", ""}
		m.refuse(-1, 400, readOnly, toTheSystem)
	}
	switchCases{
		"iDRAC10": {iDRAC10, netboot, inSettings, ""},
		"applied from the Settings at once": {func(m *mock) {
			iDRAC10(m)
			m.refuses = func(path string, body change) (int, string) {
				if path == "Settings" {
					m.boot = body.Boot
					return http.StatusOK, ""
				}
				return map[string]int{"": 400}[path], ""
			}
		}, netboot, "1 ForceOff, 1 On", ""},
		"the System ignores it":              {func(m *mock) { iDRAC10(m); m.refuse(-1, 200, "", toTheSystem) }, netboot, inSettings, ""},
		"both ignore it":                     {func(m *mock) { iDRAC10(m); m.ignores = http.MethodPatch }, netboot, "", "ignored it"},
		"Settings that hold no override":     {func(m *mock) { iDRAC10(m); m.settings = &override{} }, netboot, "", readOnly},
		"a System that takes it comes first": {func(m *mock) { m.settings = &override{"Disabled", "None", "UEFI"} }, netboot, cycled, ""},
		"AMI":                                {func(m *mock) { m.boot.Mode = "UEFI"; m.refuse(-1, 400, "Base.1.5.PropertyMissing", lacksMode) }, netboot, cycled, ""},
		"AMI that shows no mode":             {func(m *mock) { m.boot.Mode = ""; m.refuse(-1, 400, "", lacksMode) }, netboot, cycled, ""},
		"AMI with a Settings resource": {func(m *mock) {
			m.boot.Mode, m.settings = "UEFI", &override{"Disabled", "Cd", "UEFI"}
			m.refuse(-1, 400, "Ami.1.0.OperationSupportedInFutureStateURI", func(path string, body change) bool { return path == "" || lacksMode(path, body) })
		}, netboot, "1/Settings {Once Pxe UEFI}, 1 ForceOff, 1 On", ""},
		"Supermicro loses the mode": {func(m *mock) { m.boot.Mode, m.defaultMode = "UEFI", "Legacy" }, netboot, "1 {Once Pxe }, " + cycled, ""},
		"Once cannot be set twice": {func(m *mock) {
			m.boot = override{"Once", "Hdd", "UEFI"}
			m.refuse(-1, 400, "", func(_ string, body change) bool { return body.Boot.Enabled != "" })
		}, netboot, "1 { Pxe }, 1 ForceOff, 1 On", ""},
	}.run(t)
}

func TestAnOverrideThatShowsOnlyItsTargetIsNotCalledSure(t *testing.T) {
	m := newMock()
	m.power, m.boot, m.settings = "Off", override{}, &override{Target: "None"}
	m.refuse(-1, 400, "", func(path string, body change) bool { return path == "" || body.Boot.Enabled != "" })
	target, _ := m.serve(t)
	status, err := target.Switch(t.Context(), netboot)
	if err != nil || !strings.Contains(status.Message, "not that the request is in force") || m.written() != "1/Settings { Pxe }, 1 On" {
		t.Errorf("got %+v and %v, after %q", status, err, m.written())
	}
}

func TestETags(t *testing.T) {
	accepts := func(form func(etag string) string) func(*mock) {
		return func(m *mock) { m.accepts = func(ifMatch, etag string) bool { return ifMatch == form(etag) } }
	}
	gives := func(tags func(r *http.Request, etag string) (header, body string)) func(*mock) {
		return func(m *mock) { m.tags = tags }
	}
	switchCases{
		"only in the body":    {gives(func(_ *http.Request, etag string) (string, string) { return "", etag }), netboot, cycled, ""},
		"wrong in the header": {gives(func(_ *http.Request, etag string) (string, string) { return `"x"`, etag }), netboot, cycled, ""},
		"altered when compressed": {gives(func(r *http.Request, etag string) (string, string) {
			return etag + r.Header.Get("Accept-Encoding"), ""
		}), netboot, cycled, ""},
		"weak, but compared strongly": {accepts(func(etag string) string { return etag[2:] }), netboot, cycled, ""},
		"wanted without quotes":       {accepts(func(etag string) string { return strings.Trim(etag, `W/"`) }), netboot, cycled, ""},
		"never right":                 {accepts(func(string) string { return "?" }), netboot, "", "Precondition"},
	}.run(t)
}

func TestPropertiesThatAreNotNeededAreNotRead(t *testing.T) {
	switchCases{"OperatingSystem": {func(m *mock) {
		m.properties = `, "OperatingSystem": {"@odata.id": "/redfish/v1/Systems/1/OperatingSystem"}, "MemorySummary": "n/a"`
	}, netboot, cycled, ""}}.run(t)
}

func TestKeyExchange(t *testing.T) {
	const ecdhe, rsa = tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384
	serve := func(version uint16, suites ...uint16) (*mock, Target) {
		m := newMock()
		m.tls = &tls.Config{MinVersion: version, MaxVersion: version, CipherSuites: suites}
		target, _ := m.serve(t)
		return m, target
	}
	for _, suite := range []uint16{rsa, tls.TLS_RSA_WITH_AES_256_CBC_SHA} {
		m, target := serve(tls.VersionTLS12, suite)
		pin := target.BMC.Fingerprint
		target.BMC.Fingerprint = strings.Repeat("0", 64)
		_, err := target.State(t.Context())
		if wantError(t, err, "not the pinned one"); m.requests > 0 {
			t.Error("a request reached a BMC that was not trusted")
		}
		target.BMC.Fingerprint = pin
		_, err = target.Switch(t.Context(), netboot)
		must(t, err)
	}

	for version, suite := range map[uint16]uint16{
		tls.VersionTLS12: tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA, tls.VersionTLS10: tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	} {
		_, target := serve(version, suite)
		_, err := target.State(t.Context())
		wantError(t, err, "update its firmware, or use ipmi://")
	}

	m := newMock()
	m.tls = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{rsa, ecdhe}}
	m.tls.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.CipherSuites, rsa) {
			t.Error("RSA key exchange was offered to a BMC that has a better one")
		}
		return m.tls, nil
	}
	target, server := m.serve(t)
	m.tls.Certificates = server.TLS.Certificates
	_, err := target.State(t.Context())
	must(t, err)
}
