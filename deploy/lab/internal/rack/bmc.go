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

// The password of every BMC's user admin, and its file beside the rack file.
const (
	BMCPassword     = "lab-bmc-password"
	BMCPasswordFile = "bmc.password"
)

const bmcRoot = "/redfish/v1/"

// A bmc is the least of a Redfish service, wired to a machine's power. Every boot tries the network first, so it only keeps the override.
type bmc struct {
	machine Machine
	powerOn func()

	mu   sync.Mutex
	boot json.RawMessage
}

// ServeBMCs gives each machine a BMC on the appliance's loopback, until ctx ends. It writes their password to [BMCPasswordFile].
func (r *Rack) ServeBMCs(ctx context.Context) (servers []*httptest.Server, err error) {
	for _, m := range r.Machines {
		server := httptest.NewTLSServer(&bmc{machine: m, powerOn: func() { r.PowerOn(ctx, m) }, boot: []byte("{}")})
		context.AfterFunc(ctx, server.Close)
		servers = append(servers, server)
	}
	_, err = r.WriteFile(BMCPasswordFile, BMCPassword)
	return servers, err
}

// AddBMCs is ServeBMCs, and returns the edits that list them.
func (r *Rack) AddBMCs(ctx context.Context) (edits []Edit, err error) {
	servers, err := r.ServeBMCs(ctx)
	for i, server := range servers {
		edits = append(edits, AddLines(r.Machines[i], fmt.Sprintf("bmc: {address: '%s', username: admin, passwordFile: %s, fingerprint: '%x'}",
			server.URL, BMCPasswordFile, sha256.Sum256(server.Certificate().Raw))))
	}
	return edits, err
}

// resources are all that a GET can have, by path.
func (b *bmc) resources() map[string]string {
	link := func(path string) string { return fmt.Sprintf(`{"@odata.id": %q}`, path) }
	members := func(path string) string { return `{"Members@odata.count": 1, "Members": [` + link(path) + "]}" }
	state := "Off"
	if b.machine.IsOn() {
		state = "On"
	}
	return map[string]string{
		bmcRoot:               `{"Systems": ` + link("/redfish/v1/Systems") + "}",
		"/redfish/v1/Systems": members("/system"),
		"/system": fmt.Sprintf(`{"Model": "Lab", "PowerState": %q, "Boot": %s, "EthernetInterfaces": %s, "Storage": %s,
			"Actions": {"#ComputerSystem.Reset": {"target": "/reset"}}}`, state, b.boot, link("/nics"), link("/storage")),
		"/nics":      members("/nics/1"),
		"/nics/1":    fmt.Sprintf(`{"Id": "1", "MACAddress": %q}`, b.machine.MAC),
		"/storage":   members("/storage/1"),
		"/storage/1": `{"Drives": [` + link("/drive") + "]}",
		"/drive":     fmt.Sprintf(`{"SerialNumber": %q, "CapacityBytes": 8589934592, "Protocol": "SATA", "MediaType": "SSD"}`, b.machine.DiskSerial),
	}
}

func (b *bmc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var request struct {
		ResetType string
		Boot      json.RawMessage
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // A GET has no body.
	resource, exists := b.resources()[r.URL.Path]
	switch _, password, _ := r.BasicAuth(); {
	case password != BMCPassword && r.URL.Path != bmcRoot:
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodGet && exists:
		fmt.Fprint(w, resource)
	case r.Method == http.MethodGet:
		w.WriteHeader(http.StatusNotFound)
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
