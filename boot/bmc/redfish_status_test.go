package bmc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const systemPath, chassisPath, logPath = "/redfish/v1/Systems/1", "/redfish/v1/Chassis/1", "/log"

type document = map[string]json.RawMessage

// service serves documents by their paths, and takes a PATCH of the properties that they have.
type service struct {
	documents map[string]document
	// intercept, if set, returns true of a request that it has answered. It gets the body too.
	intercept func(w http.ResponseWriter, r *http.Request, body string) bool
	patches   []string
}

func serviceOf(t *testing.T, text []byte) *service {
	s := new(service)
	must(t, json.Unmarshal(text, &s.documents))
	return s
}

func (s *service) serve(t *testing.T) Target {
	m := newMock()
	m.instead = func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		found := s.documents[strings.TrimSuffix(r.URL.Path, "/")]
		switch {
		case s.intercept != nil && s.intercept(w, r, string(body)):
		case found == nil:
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodPatch:
			var change document
			_ = json.Unmarshal(body, &change)
			maps.Copy(found, change)
			s.patches = append(s.patches, strings.TrimPrefix(r.URL.Path, "/redfish/v1/")+" "+string(body))
		default:
			_ = json.NewEncoder(w).Encode(found)
		}
	}
	target, _ := m.serve(t)
	return target
}

// smallService has a System with these further properties, a Chassis with those, and a log whose entries are left to the test.
func smallService(t *testing.T, system, chassis string) *service {
	return serviceOf(t, fmt.Appendf(nil, `{
		"/redfish/v1/Systems": {"Members": [{"@odata.id": %[1]q}], "Members@odata.count": 1},
		%[1]q: {"PowerState": "On", "LogServices": {"@odata.id": "/logs"}, "Links": {"Chassis": [{"@odata.id": %[2]q}]} %[4]s},
		%[2]q: {"Id": "1" %[5]s},
		"/logs": {"Members": [{"@odata.id": "/logs/Audit"}, {"@odata.id": "/logs/SEL"}]},
		"/logs/Audit": {"Entries": {"@odata.id": "/audit"}},
		"/logs/SEL": {"Entries": {"@odata.id": %[3]q}}
	}`, systemPath, chassisPath, logPath, system, chassis))
}

func TestRecordedBMCs(t *testing.T) {
	for vendor, want := range map[string]struct {
		health         inventory.Health
		faults, newest string
		events         int
		patches        string
	}{
		"dell": {inventory.HealthOK, "", "2024-06-11 05:13:00 An OEM diagnostic event occurred.", 5,
			`Systems/System.Embedded.1 {"IndicatorLED":"Blinking"}`},
		"hpe": {inventory.HealthCritical, "Storage: critical", "2023-01-19 01:22:18 Slot=2 Storage - Volume 1 status changed to ok", 5,
			`Systems/1 {"IndicatorLED":"Blinking"}`},
		"lenovo": {inventory.HealthOK, "", "2024-07-18 22:02:12 ENET[CIM:ep1] DHCP-HSTN=", 5,
			`Systems/1 {"IndicatorLED":"Blinking"}`},
		"supermicro": {inventory.HealthOK, "", "2023-11-30 20:35:05 [PWR-0000] PS8 Status, Power Supply Installed", 10,
			`Systems/1 {"LocationIndicatorActive":true}`},
	} {
		t.Run(vendor, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(os.Getenv("PILOTLIGHT_CORPUS"), "redfish", vendor+".json"))
			if err != nil {
				t.Skip("PILOTLIGHT_CORPUS does not name a folder with redfish/")
			}
			s := serviceOf(t, text)
			target := s.serve(t)
			got, err := target.Status(t.Context())
			if err != nil || len(got.Events) < want.events || got.EventsError != "" || got.Locating || len(s.patches) > 0 ||
				got.Power != inventory.PoweredOn || got.Health != want.health || strings.Join(got.Faults, ", ") != want.faults ||
				!strings.HasPrefix(got.Events[0].Time.Format(time.DateTime)+" "+got.Events[0].Message, want.newest) {
				t.Fatalf("got %+v and %v", got, err)
			}
			for _, on := range []bool{true, false} {
				_, err := target.Locate(t.Context(), on)
				must(t, err)
				if got, err := target.Status(t.Context()); err != nil || got.Locating != on || s.patches[0] != want.patches {
					t.Errorf("got %v and %v after %q", got.Locating, err, s.patches)
				}
			}
		})
	}
}

func TestTheEndOfAPagedLog(t *testing.T) {
	const pageSize = 50
	for name, c := range map[string]struct {
		total, mostRequests int
		parameter           string
		descending, links   bool
		failure             string
	}{
		"oldest first":      {total: 5003, mostRequests: 3, parameter: "$skip"},
		"a little too long": {total: 53, mostRequests: 3, parameter: "$skip"},
		"newest first":      {total: 5003, mostRequests: 1, parameter: "$skip", descending: true},
		"opaque pages":      {total: 503, mostRequests: 12, parameter: "token"},
		"only links":        {total: 5003, mostRequests: 3, parameter: "$skip", links: true},
		"links, descending": {total: 5003, mostRequests: 1, parameter: "$skip", links: true, descending: true},
		"endless":           {total: 1 << 30, mostRequests: maxLogPages, parameter: "token", failure: "more than 200 pages"},
	} {
		t.Run(name, func(t *testing.T) {
			entry := func(id int) string {
				created := time.Unix(1.7e9+int64(id), 0)
				if id%7 == 0 { // The BMC has restarted, and does not know the time yet.
					created = time.Unix(60, 0)
				}
				return fmt.Sprintf(`{"@odata.id": "/entry/%d", "Created": %q, "Severity": "OK", "Message": "%[1]d"}`, id, created.Format(time.RFC3339))
			}
			s, requests := smallService(t, "", ""), 0
			s.intercept = func(w http.ResponseWriter, r *http.Request, _ string) bool {
				if id, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/entry/")); err == nil {
					fmt.Fprint(w, entry(id))
					return true
				} else if r.URL.Path != logPath {
					return false
				}
				requests++
				skip, _ := strconv.Atoi(r.URL.Query().Get(c.parameter))
				var members []string
				for i := skip; i < min(skip+pageSize, c.total); i++ {
					id := map[bool]int{false: i + 1, true: c.total - i}[c.descending]
					members = append(members, map[bool]string{false: entry(id), true: fmt.Sprintf(`{"@odata.id": "/entry/%d"}`, id)}[c.links])
				}
				fmt.Fprintf(w, `{"Members": [%s], "Members@odata.count": %d, "Members@odata.nextLink": "%s?%s=%d"}`,
					strings.Join(members, ","), c.total, logPath, c.parameter, skip+pageSize)
				return true
			}
			status, err := s.serve(t).Status(t.Context())
			must(t, err)
			var got, want []string
			for _, event := range status.Events {
				got = append(got, event.Message)
			}
			for id := c.total; id > c.total-shownEvents && c.failure == ""; id-- {
				want = append(want, strconv.Itoa(id))
			}
			if !slices.Equal(got, want) || requests > c.mostRequests || !strings.HasSuffix(status.EventsError, c.failure) {
				t.Errorf("got %q and %q, after %d requests", got, status.EventsError, requests)
			}
		})
	}
}

func TestALogThatHangsLeavesThePowerAndTheHealth(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := smallService(t, `, "Status": {"Health": "OK", "HealthRollup": "Critical"}, "MemorySummary": {"Status": {"Health": "Critical"}}`, "")
	s.intercept = func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		if r.URL.Path == logPath {
			cancel()
			<-r.Context().Done()
		}
		return false
	}
	got, err := s.serve(t).Status(ctx)
	if err != nil || got.Health != inventory.HealthCritical || !slices.Equal(got.Faults, []string{"Memory: critical"}) || got.EventsError != errLate.Error() {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestABMCsTextIsOneShortLineWithoutThePassword(t *testing.T) {
	text, _ := json.Marshal("a\x1b[2J\r\n\u202eb " + password + " " + strings.Repeat("é", 1000))
	s := smallService(t, fmt.Sprintf(`, "Status": {"Health": "Dire", "Conditions": [{"Message": %s}]}`, text), "")
	s.documents[logPath] = document{"Members": fmt.Appendf(nil, `[{"Message": %s, "Severity": %[1]s, "Created": %[1]s}]`, text)}
	got, err := s.serve(t).Status(t.Context())
	must(t, err)
	want := "a [2J b xxxxx " + strings.Repeat("é", 284)
	if got.Health != "" || !slices.Equal(got.Faults, []string{want}) || !slices.Equal(got.Events, []inventory.HardwareEvent{{Message: want}}) {
		t.Errorf("got %+v", got)
	}
}

func TestLocateByRedfish(t *testing.T) {
	const led, active = `, "IndicatorLED": "Off"`, `, "LocationIndicatorActive": false`
	for name, c := range map[string]struct {
		system, chassis string
		// A PATCH whose path and body hold one of these is refused, or accepted and ignored.
		refuses, ignores string
		off              bool
		patch, failure   string
	}{
		"the newer property":     {system: led + active, patch: `Systems/1 {"LocationIndicatorActive":true}`},
		"it is only shown":       {system: led + active, refuses: "Active", patch: `Systems/1 {"IndicatorLED":"Blinking"}`},
		"it cannot blink":        {system: led, refuses: "Blinking", patch: `Systems/1 {"IndicatorLED":"Lit"}`},
		"only on the Chassis":    {chassis: active, patch: `Chassis/1 {"LocationIndicatorActive":true}`},
		"the System ignores it":  {system: led, chassis: led, ignores: "Systems", patch: `Chassis/1 {"IndicatorLED":"Blinking"}`},
		"Dell's off is Lit":      {system: `, "Manufacturer": "Dell Inc.", "IndicatorLED": "Blinking"`, off: true, refuses: "Off", patch: `Systems/1 {"IndicatorLED":"Lit"}`},
		"Dell's Lit is not on":   {system: `, "Manufacturer": "Dell Inc.", "IndicatorLED": "Lit"`, ignores: "LED", failure: "does not read back"},
		"every way is refused":   {system: led, refuses: "LED", failure: "400 Bad Request"},
		"there is no light":      {failure: "has an identify light"},
		"off, with the property": {system: `, "LocationIndicatorActive": true`, off: true, patch: `Systems/1 {"LocationIndicatorActive":false}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := smallService(t, c.system, c.chassis)
			s.intercept = func(w http.ResponseWriter, r *http.Request, body string) bool {
				holds := func(text string) bool { return text != "" && body != "" && strings.Contains(r.URL.Path+body, text) }
				if holds(c.refuses) {
					w.WriteHeader(http.StatusBadRequest)
				}
				return holds(c.refuses) || holds(c.ignores)
			}
			_, err := s.serve(t).Locate(t.Context(), !c.off)
			if c.failure != "" {
				wantError(t, err, c.failure)
			} else if got := strings.Join(s.patches, ", "); err != nil || got != c.patch {
				t.Errorf("got %v, after %s", err, got)
			}
		})
	}
}
