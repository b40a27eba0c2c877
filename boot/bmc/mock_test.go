package bmc

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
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

	mu       sync.Mutex
	requests int
	writes   []string
}

func newMock() *mock {
	return &mock{
		systems: []string{"1"}, resetTypes: []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart"},
		power: "On", boot: override{"Disabled", "None", "Legacy"},
		accepts: func(ifMatch, etag string) bool { return ifMatch == etag },
	}
}

func (m *mock) serve(t *testing.T) (Target, *httptest.Server) {
	server := httptest.NewUnstartedServer(m)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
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
	case r.Method == http.MethodGet:
		w.Header().Set("ETag", etag)
		boot, _ := json.Marshal(m.boot)
		allowed, _ := json.Marshal(m.resetTypes)
		fmt.Fprintf(w, `{"@odata.id": %q, "PowerState": %q, "Boot": %s, "Actions": {"#ComputerSystem.Reset":
			{"target": "%[1]s/Actions/ComputerSystem.Reset", "ResetType@Redfish.AllowableValues": %[4]s}}}`,
			r.URL.Path, m.power, boot, allowed)
		m.power = strings.TrimPrefix(m.power, "Powering")
	case r.Method == m.ignores:
	case m.accepts(r.Header.Get("If-Match"), etag):
		w.WriteHeader(m.write(id, action, r))
	case r.Header.Get("If-Match") == "":
		w.WriteHeader(http.StatusPreconditionRequired)
	default:
		w.WriteHeader(http.StatusPreconditionFailed)
	}
}

func (m *mock) write(id, action string, r *http.Request) (status int) {
	body := struct {
		ResetType string
		Boot      override
	}{}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&body); {
	case err != nil:
		return http.StatusBadRequest
	case r.Method == http.MethodPatch && action == "":
		m.writes = append(m.writes, fmt.Sprint(id, " ", body.Boot))
		if m.boot.Enabled, m.boot.Target = body.Boot.Enabled, body.Boot.Target; body.Boot.Mode != "" {
			m.boot.Mode = body.Boot.Mode
		}
	case action != "Actions/ComputerSystem.Reset" || m.resetTypes != nil && !slices.Contains(m.resetTypes, body.ResetType):
		return http.StatusBadRequest
	default:
		m.writes = append(m.writes, id+" "+body.ResetType)
		if m.power == "Off" {
			m.power = "PoweringOn"
		} else if m.power = "PoweringOff"; m.forgets {
			m.boot.Enabled = "Disabled"
		}
	}
	return http.StatusNoContent
}
