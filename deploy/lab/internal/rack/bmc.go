package rack

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
)

// BMCPassword is that of every BMC's user admin.
const BMCPassword = "lab-bmc-password"

const bmcSystem = "/redfish/v1/Systems/1"

// A bmc is the least of a Redfish service, wired to a machine's power. Every boot tries the network first, so it only keeps the override.
type bmc struct {
	machine Machine
	powerOn func()

	mu   sync.Mutex
	boot json.RawMessage
}

// AddBMCs gives each machine a BMC on the appliance's loopback until ctx ends, and returns the edits that list them.
func (r *Rack) AddBMCs(ctx context.Context) (edits []Edit, err error) {
	for _, m := range r.Machines {
		server := httptest.NewTLSServer(&bmc{machine: m, powerOn: func() { r.PowerOn(ctx, m) }, boot: []byte("{}")})
		context.AfterFunc(ctx, server.Close)
		edits = append(edits, AddLines(m, fmt.Sprintf("bmc: {address: '%s', username: admin, passwordFile: bmc.password, fingerprint: '%x'}",
			server.URL+bmcSystem, sha256.Sum256(server.Certificate().Raw))))
	}
	_, err = r.WriteFile("bmc.password", BMCPassword)
	return edits, err
}

func (b *bmc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var request struct {
		ResetType string
		Boot      json.RawMessage
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // A GET has no body.
	switch _, password, _ := r.BasicAuth(); {
	case r.URL.Path == "/redfish/v1/":
		fmt.Fprint(w, "{}")
	case password != BMCPassword:
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodGet && r.URL.Path == bmcSystem:
		state := "Off"
		if b.machine.IsOn() {
			state = "On"
		}
		fmt.Fprintf(w, `{"PowerState": %q, "Boot": %s, "Actions": {"#ComputerSystem.Reset": {"target": "/reset"}}}`, state, b.boot)
	case request.Boot != nil:
		b.boot = request.Boot
	case request.ResetType == "ForceOff":
		b.machine.PowerOff()
	case request.ResetType == "On" && !b.machine.IsOn():
		b.powerOn()
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}
