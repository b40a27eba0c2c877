package server

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

const bmcPassword = "correct-horse"

var powerCycle = inventory.PowerRequest{Action: inventory.PowerCycle}

// testBMC is the least of a Redfish service.
type testBMC struct {
	t  *testing.T
	mu sync.Mutex
	// fault is "deaf" if it ignores the boot override, "rude" if it quotes the login, and "dead" if it never answers.
	fault  string
	system struct {
		PowerState string
		Boot       struct{ BootSourceOverrideEnabled, BootSourceOverrideTarget, BootSourceOverrideMode string }
		Actions    json.RawMessage
	}
	resets []string
	// reached hears of each request while it is dead.
	reached chan struct{}
}

// addBMC gives a machine in the rack file a BMC that is on, with its password in a file.
func (r *testRack) addBMC(name string) *testBMC {
	b := &testBMC{t: r.t, reached: make(chan struct{}, 8)}
	b.system.PowerState, b.system.Boot.BootSourceOverrideMode = "On", "UEFI"
	b.system.Actions = []byte(`{"#ComputerSystem.Reset": {"target": "/reset"}}`)
	server := httptest.NewTLSServer(b)
	r.t.Cleanup(server.Close)
	text, err := os.ReadFile(r.opts.RackFile)
	must(r.t, err)
	entry := "name: " + name + "\n"
	bmc := fmt.Sprintf("    bmc: {address: '%s/redfish/v1/Systems/1', username: admin, passwordFile: bmc.password, fingerprint: '%x'}\n",
		server.URL, sha256.Sum256(server.Certificate().Raw))
	must(r.t, os.WriteFile(r.opts.RackFile, []byte(strings.Replace(string(text), entry, entry+bmc, 1)), 0o600))
	r.setBMCPassword(bmcPassword)
	return b
}

func (r *testRack) setBMCPassword(password string) {
	must(r.t, os.WriteFile(filepath.Join(filepath.Dir(r.opts.RackFile), "bmc.password"), []byte(password+"\n"), 0o600))
}

func (b *testBMC) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	if b.fault == "dead" {
		b.mu.Unlock()
		b.reached <- struct{}{}
		<-r.Context().Done()
		return
	}
	defer b.mu.Unlock()
	switch _, password, _ := r.BasicAuth(); {
	case r.URL.Path == "/redfish/v1/":
		fmt.Fprint(w, "{}")
	case password != bmcPassword:
		w.WriteHeader(http.StatusUnauthorized)
	case b.fault == "rude":
		http.Error(w, fmt.Sprintf(`{"error": {"code": "x", "message": "%s %s"}}`, password, r.Header.Get("Authorization")), http.StatusBadRequest)
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(b.system)
	case r.Method == http.MethodPatch && b.fault != "deaf":
		_ = json.NewDecoder(r.Body).Decode(&b.system)
	case r.Method == http.MethodPost:
		var reset struct{ ResetType string }
		_ = json.NewDecoder(r.Body).Decode(&reset)
		b.system.PowerState = strings.TrimPrefix(reset.ResetType, "Force")
		if boot := &b.system.Boot; reset.ResetType == "On" && boot.BootSourceOverrideEnabled == "Once" {
			boot.BootSourceOverrideEnabled, reset.ResetType = "Disabled", boot.BootSourceOverrideTarget+"/"+boot.BootSourceOverrideMode
		}
		b.resets = append(b.resets, reset.ResetType)
	}
}

func (b *testBMC) setFault(fault string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = fault
}

// wantResets checks what has been done to the power since it last did.
func (b *testBMC) wantResets(want string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.Join(b.resets, " "); got != want {
		b.t.Errorf("got the resets %q, want %q", got, want)
	}
	b.resets = nil
}

func (r *testRack) wantPowerEntry(name, text string) {
	r.t.Helper()
	timeline, err := r.Timeline(r.t.Context(), name)
	must(r.t, err)
	if last := timeline[len(timeline)-1]; last.Event != inventory.EventPower || !strings.Contains(last.Message, text) {
		r.t.Errorf("the timeline ends with %+v, want %q", last, text)
	}
}

func TestABMCsPasswordNeverComesBack(t *testing.T) {
	if !isolated(t) {
		return
	}
	r, ctx := newRack(t), t.Context()
	bmc := r.addBMC("w1")
	seen, err := os.Create(filepath.Join(t.TempDir(), "seen"))
	must(t, err)
	defer seen.Close()
	r.opts.Log = slog.New(slog.NewTextHandler(seen, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.start().bootLive("w1", blank("A")).install()

	rack, err := r.Rack(ctx)
	must(t, err)
	exported, err := rack.YAML()
	must(t, err)
	apply := func(text string) ([]inventory.Change, error) {
		file, err := rackfile.Parse([]byte(text))
		must(t, err)
		plan, planErr := r.Plan(ctx, file)
		changes, err := r.Apply(ctx, file)
		fmt.Fprintln(seen, plan, planErr, changes, err)
		return changes, err
	}
	if changes, err := apply(string(exported)); err != nil || len(changes) > 0 {
		t.Errorf("the export changes %v: %v", changes, err)
	}
	_, err = apply(strings.Replace(string(exported), "Systems/1", "Systems/2", 1))
	wantError(t, err, "needs password")
	_, err = r.SwitchPower(ctx, "w1", powerCycle)
	must(t, err)
	bmc.wantResets("ForceOff On")

	bmc.setFault("rude")
	_, err = r.Power(ctx, "w1")
	wantError(t, err, "400 Bad Request")
	fmt.Fprintln(seen, err, string(exported))
	_, err = r.SwitchPower(ctx, "w1", inventory.PowerRequest{Action: inventory.PowerOn})
	wantError(t, err, "400 Bad Request")

	r.setBMCPassword(bmcPassword + "-2")
	file, err := ReadRackFile(r.opts.RackFile)
	must(t, err)
	changes, err := r.Apply(ctx, file)
	if fmt.Fprintln(seen, changes); err != nil || len(changes) != 1 || changes[0].Field != "bmc.password" {
		t.Errorf("a new password changes %v: %v", changes, err)
	}
	_, err = r.Power(ctx, "w1")
	wantError(t, err, "refuses the user name or the password")

	for _, path := range []string{"/rack", "/status", "/machines", "/machines/w1", "/machines/w1/timeline"} {
		fmt.Fprintln(seen, r.api("GET", path, "").want(t, 200).body)
	}
	_, page := get(t, r.url)
	fmt.Fprintln(seen, page, r.script("w1"))
	fmt.Fprintln(seen, r.api("PUT", "/rack", `{"machines": [{"bmc": "admin:`+bmcPassword+`@bmc"}]}`).want(t, 422, "must be a set of").body)

	r.stop()
	all, err := io.ReadAll(io.NewSectionReader(seen, 0, 1<<30))
	must(t, err)
	for text, want := range map[string]bool{
		bmcPassword: false, base64.StdEncoding.EncodeToString([]byte("admin:" + bmcPassword)): false,
		"username: admin": true, `msg="power on failed`: true,
	} {
		if strings.Contains(string(all), text) != want {
			t.Errorf("%q: want %v in:\n%s", text, want, all)
		}
	}
}

func TestADeadBMCDelaysNoOther(t *testing.T) {
	if !isolated(t) {
		return
	}
	r, ctx := newRack(t), t.Context()
	dead, alive := r.addBMC("w1"), r.addBMC("w2")
	dead.setFault("dead")
	client, stuck := r.start().Client, make(chan error, 1)
	go func() {
		_, err := client.SwitchPower(context.Background(), "w1", powerCycle)
		stuck <- err
	}()
	select {
	case <-dead.reached:
	case err := <-stuck:
		t.Fatal(err)
	}

	for range 2 {
		_, err := r.SwitchPower(ctx, "w2", powerCycle)
		must(t, err)
		alive.wantResets("ForceOff On")
	}
	r.wantPowerEntry("w2", "powered off and on")
	timeline, err := r.Timeline(ctx, "w2")
	if err != nil || len(timeline) != 4 {
		t.Errorf("got %v and %v, want two requests and their results", timeline, err)
	}
	_, err = r.SwitchPower(ctx, "w1", powerCycle)
	wantError(t, err, "being switched already")
	_, err = r.Power(ctx, "cp1")
	wantError(t, err, "has no bmc")
	if len(stuck) > 0 {
		t.Errorf("the others waited for the dead BMC: %v", <-stuck)
	}

	r.stop()
	dead.setFault("")
	r.start().wantPowerEntry("w1", "the daemon stopped, and will not try again")
	if status, err := r.Power(ctx, "w1"); err != nil || status.State != inventory.PoweredOn {
		t.Errorf("got %+v and %v", status, err)
	}
	dead.wantResets("")
	alive.wantResets("")
}

func TestEraseUsesTheBMCUnlessTheMachineIsLive(t *testing.T) {
	if !isolated(t) {
		return
	}
	r, ctx := newRack(t), t.Context()
	bmc := r.addBMC("w1")
	erase := func() error {
		_, err := r.Erase(ctx, "w1", nil)
		return err
	}
	w1 := r.start().bootLive("w1", used("A"))
	w1.expectWait(inventory.PhaseWaiting, "--erase")

	// It has been rebooted into whatever its disk holds, so no agent takes up the permit.
	must(t, erase())
	bmc.wantResets("ForceOff Pxe/Legacy")

	w1 = r.bootLive("w1", used("B"))
	w1.expectWait(inventory.PhaseWaiting, "--erase")
	erased := make(chan error, 1)
	go func() { erased <- erase() }()
	r.await("w1", inventory.PhaseWaiting, "permitted erasing")
	w1.expect(protocol.Fetch)
	must(t, <-erased)
	must(t, erase())
	bmc.wantResets("")

	_, err := r.SwitchPower(ctx, "w1", inventory.PowerRequest{Action: inventory.PowerOff})
	must(t, err)
	must(t, erase())
	bmc.wantResets("ForceOff Pxe/Legacy")

	r.bootLive("w1", used("B")).install()
	bmc.setFault("deaf")
	wantError(t, erase(), "w1 will be erased if it boots from the network within the hour")
	r.wantPowerEntry("w1", "accepted a one-time network boot but ignored it")
	bmc.wantResets("")

	bmc.setFault("")
	r.bootLive("w1", used("B")).install()
	must(t, erase())
	r.start().wantPowerEntry("w1", "to boot from the network once")
	bmc.wantResets("ForceOff Pxe/Legacy")
}
