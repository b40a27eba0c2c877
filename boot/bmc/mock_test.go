package bmc

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/bmc/bmctest"
	"github.com/pilotlight/pilotlight/inventory"
)

const username, password = bmctest.Username, bmctest.Password

var (
	on      = inventory.PowerRequest{Action: inventory.PowerOn}
	off     = inventory.PowerRequest{Action: inventory.PowerOff}
	netboot = inventory.PowerRequest{Action: inventory.PowerCycle, Netboot: true}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want an error that says %q, and not the password", err, text)
	}
}

type override struct {
	Enabled string `json:"BootSourceOverrideEnabled,omitempty"`
	Target  string `json:"BootSourceOverrideTarget,omitempty"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

type change struct {
	ResetType string
	Boot      override
}

// mock is a Redfish service. Its Systems are all one machine, which takes a reading to change its power.
type mock struct {
	systems, resetTypes []string
	power               string
	boot                override
	// accepts judges the If-Match of a write, given the System's ETag.
	accepts func(ifMatch, etag string) bool
	// ignores is a method to which it answers 200, and does nothing.
	ignores string
	// forgets drops the override when the power goes off.
	forgets bool
	// instead, if set, answers all but the service root.
	instead http.HandlerFunc
	// refuses, if set, sees each write first, and returns the status and the message's ID to refuse it with, or 0.
	refuses func(path string, body change) (int, string)
	// properties are further ones of the System, each after a comma.
	properties string
	// settings, if set, is the override in the System's Settings resource.
	settings *override
	// defaultMode, if set, is the mode after a write that names none.
	defaultMode string
	// tags turns the ETag into those of the header and the body.
	tags func(r *http.Request, etag string) (header, body string)
	tls  *tls.Config

	mu       sync.Mutex
	requests int
	writes   []string
}

func newMock() *mock {
	return &mock{
		systems: []string{"1"}, resetTypes: []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart"},
		power: "On", boot: override{"Disabled", "None", "Legacy"},
		accepts: func(ifMatch, etag string) bool { return ifMatch == etag },
		tags:    func(_ *http.Request, etag string) (string, string) { return etag, "" },
	}
}

func (m *mock) serve(t *testing.T) (Target, *httptest.Server) {
	server := httptest.NewUnstartedServer(m)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = m.tls
	server.StartTLS()
	t.Cleanup(server.Close)
	b := inventory.BMC{Address: server.URL, Username: username, Fingerprint: fingerprint(server.Certificate())}
	return Target{BMC: b, Password: password, Firmware: UEFI, Timeout: time.Minute, Interval: time.Millisecond}, server
}

func (m *mock) written() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.writes, ", ")
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	etag := fmt.Sprintf(`W/"%d"`, len(m.writes))
	id, action, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/redfish/v1/Systems/"), "/")
	if action == "Settings" {
		etag = fmt.Sprintf(`"settings-%d"`, len(m.writes))
	}
	switch user, given, _ := r.BasicAuth(); {
	case r.URL.Path == "/redfish/v1/":
		fmt.Fprint(w, `{"Systems": {"@odata.id": "/redfish/v1/Systems"}}`)
	case m.instead != nil:
		m.instead(w, r)
	case user != username || given != password:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/redfish/v1/Systems":
		var members []string
		for _, id := range m.systems {
			members = append(members, `{"@odata.id": "/redfish/v1/Systems/`+id+`"}`)
		}
		fmt.Fprintf(w, `{"Members": [%s], "Members@odata.count": %d}`, strings.Join(members, ","), len(members))
	case !slices.Contains(m.systems, id):
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet && action == "Settings":
		w.Header().Set("ETag", etag)
		_ = json.NewEncoder(w).Encode(struct{ Boot *override }{m.settings})
	case r.Method == http.MethodGet:
		header, inBody := m.tags(r, etag)
		w.Header().Set("ETag", header)
		properties := fmt.Sprintf(`, "@odata.etag": %q%s`, inBody, m.properties)
		if m.settings != nil {
			properties += fmt.Sprintf(`, "@Redfish.Settings": {"SettingsObject": {"@odata.id": "%s/Settings"}}`, r.URL.Path)
		}
		boot, _ := json.Marshal(m.boot)
		allowed, _ := json.Marshal(m.resetTypes)
		fmt.Fprintf(w, `{"@odata.id": %q, "PowerState": %q, "Boot": %s, "Actions": {"#ComputerSystem.Reset":
			{"target": "%[1]s/Actions/ComputerSystem.Reset", "ResetType@Redfish.AllowableValues": %[4]s}}%[5]s}`,
			r.URL.Path, m.power, boot, allowed, properties)
		m.power = strings.TrimPrefix(m.power, "Powering")
	case r.Method == m.ignores:
	case m.accepts(r.Header.Get("If-Match"), etag):
		status, message := m.write(id, action, r)
		w.WriteHeader(status)
		if message != "" {
			fmt.Fprintf(w, `{"error": {"@Message.ExtendedInfo": [{"MessageId": %q}]}}`, message)
		}
	case r.Header.Get("If-Match") == "":
		w.WriteHeader(http.StatusPreconditionRequired)
	default:
		w.WriteHeader(http.StatusPreconditionFailed)
	}
}

func (m *mock) write(id, action string, r *http.Request) (status int, message string) {
	var body change
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if decoder.Decode(&body) != nil || r.Header.Get("Content-Type") != "application/json" {
		return http.StatusBadRequest, ""
	}
	if m.refuses != nil {
		if status, message = m.refuses(action, body); status != 0 {
			return status, message
		}
	}
	switch {
	case r.Method == http.MethodPatch:
		m.writes = append(m.writes, fmt.Sprint(path.Join(id, action), " ", body.Boot))
		boot := map[string]*override{"": &m.boot, "Settings": m.settings}[action]
		*boot = override{cmp.Or(body.Boot.Enabled, boot.Enabled), body.Boot.Target, cmp.Or(body.Boot.Mode, m.defaultMode, boot.Mode)}
	case action != "Actions/ComputerSystem.Reset" || m.resetTypes != nil && !slices.Contains(m.resetTypes, body.ResetType):
		return http.StatusBadRequest, ""
	default:
		m.writes = append(m.writes, id+" "+body.ResetType)
		if m.power == "Off" {
			m.power = "PoweringOn"
		} else if m.power = "PoweringOff"; m.forgets {
			m.boot.Enabled = "Disabled"
		}
	}
	return http.StatusNoContent, ""
}
