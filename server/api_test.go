package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/client"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func TestAMachineIsEditedByTheRackFilesRules(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	r.api("PUT", "/machines/w9", `{"macs": ["nonsense"], "roles": ["king"], "colour": 1}`).want(t, 422, `"body.macs[0]"`, `"body.roles[0]"`,
		`"body.colour"`)
	r.api("PUT", "/machines/w9", `{"name": "w8"}`).want(t, 422, `"body.name"`)
	r.api("PUT", "/machines/w9", `[]`).want(t, 400)
	r.api("PUT", "/machines/w9", `{"macs": ["`+macs["w1"]+`"]}`).want(t, 422, "already used")
	r.api("GET", "/machines/w9", "").want(t, 404)

	r.bootLive("w1", blank("A")).install()
	read := r.api("GET", "/machines/w1", "")
	r.api("PUT", "/machines/w1", read.body, "If-None-Match", "*").want(t, 412)
	if again := r.api("PUT", "/machines/w1", read.body, "If-Match", read.header.Get("ETag")).want(t, 200); again.header.Get("ETag") != read.header.Get("ETag") {
		t.Errorf("putting back what was read changed it to %s", again.body)
	}
	r.api("DELETE", "/machines/w1", "", "If-Match", `"stale"`).want(t, 412)
	r.api("DELETE", "/machines/w1?prune=true", "").want(t, 200, "left running")
	r.api("PUT", "/machines/w1", read.body, "If-Match", read.header.Get("ETag")).want(t, 412)
	r.api("PUT", "/machines/w1", read.body, "If-None-Match", "*").want(t, 200, `"phase":"installed"`)
}

func TestAnEditIsCheckedAgainstTheMachinesThatItKeeps(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	before := r.api("GET", "/machines/cp1", "").want(t, 200).header.Get("ETag")
	r.api("PUT", "/groups/arm", `{"arch": "amd64"}`).want(t, 200)
	r.api("PUT", "/machines/w9", `{"macs": ["52:54:00:00:09:09"], "groups": ["arm"]}`).want(t, 200, `"arch":"amd64"`)
	r.api("DELETE", "/groups/arm", "").want(t, 422, "is not under groups")
	r.api("PUT", "/groups/arm", `{"arch": "arm64"}`).want(t, 200)
	r.api("GET", "/machines/w9", "").want(t, 200, `"arch":"arm64"`)
	if after := r.api("GET", "/machines/cp1", "").header.Get("ETag"); after != before {
		t.Error("another machine has changed")
	}
}

func TestWritersDoNotLoseEachOthersChanges(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	plan, err := r.Plan(t.Context(), r.edited())
	must(t, err)
	const writers = 8
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			for {
				var m inventory.MachineView
				read := r.api("GET", "/machines/w1", "")
				_ = json.Unmarshal([]byte(read.body), &m)
				m.Taints = append(m.Taints, inventory.Taint{Key: fmt.Sprint("writer", i), Effect: "NoSchedule"})
				body, _ := json.Marshal(m.Machine)
				if r.api("PUT", "/machines/w1", string(body), "If-Match", read.header.Get("ETag")).status != http.StatusPreconditionFailed {
					return
				}
			}
		})
	}
	all.Wait()
	_, err = r.ApplyPlan(t.Context(), plan)
	wantError(t, err, "someone else has changed the resource")
	if m, _ := r.Machine(t.Context(), "w1"); len(m.Taints) != writers {
		t.Errorf("got %v", m.Taints)
	}
}

func TestOnlyOneWriterMakesTheFirstRack(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	file := r.edited()
	r.opts.RackFile = ""
	plan, err := r.start().Plan(t.Context(), file)
	must(t, err)
	body, err := json.Marshal(file.Rack)
	must(t, err)
	r.api("PUT", "/rack", string(body), "If-None-Match", "*").want(t, 200)
	_, err = r.ApplyPlan(t.Context(), plan)
	wantError(t, err, "the resource exists already")
}

func TestReadersCannotTakeAnAdminsStream(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	first := func(c *client.Client) error {
		next, stop := iter.Pull2(c.Watch(t.Context()))
		t.Cleanup(stop)
		_, err, _ := next()
		return err
	}
	secret, err := r.MakeToken(t.Context(), "wall", inventory.ReadOnly)
	must(t, err)
	reader, err := client.New(client.Options{Token: secret, DataDir: r.opts.DataDir})
	must(t, err)
	for range 64 {
		must(t, first(reader))
	}
	wantError(t, first(reader), "that is the limit")
	must(t, first(r.Client))
}

func TestAnEditedRackFileSavesWhatItReplaces(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	r.api("PUT", "/machines/w9", `{"macs": ["02:09:00:00:00:00"]}`).want(t, 200)
	r.start().api("GET", "/status", "").want(t, 200, "and is kept")
	r.api("GET", "/machines/w9", "").want(t, 200)

	text, err := os.ReadFile(r.opts.RackFile)
	must(t, errors.Join(err, os.WriteFile(r.opts.RackFile, append(text, "discovery: true\n"...), 0o600)))
	r.start().api("GET", "/machines/w9", "").want(t, 404)
	saved, _ := filepath.Glob(filepath.Join(r.opts.DataDir, "replaced-*.yaml"))
	if len(saved) != 1 {
		t.Fatalf("saved %v", saved)
	}
	r.api("GET", "/status", "").want(t, 200, saved[0])
	file, err := ReadRackFile(saved[0])
	must(t, err)
	_, err = r.Apply(t.Context(), file)
	must(t, err)
	r.api("GET", "/machines/w9", "").want(t, 200)
	if status, _ := r.Status(t.Context()); len(notices(status)) > 0 {
		t.Errorf("got %v", status.Notices)
	}
}

func TestMachinesAreFilteredAndPaged(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	for i := range 3 {
		r.api("PUT", fmt.Sprint("/machines/x", i), fmt.Sprintf(`{"macs": ["02:ab:0%d:00:00:00"]}`, i)).want(t, 200)
	}
	r.bootLive("w1", blank("A"))
	pages := func(query string) (names []string) {
		for page := (wire.MachinePage{}); len(names) == 0 || page.Next != ""; names = append(names, "|") {
			body := r.api("GET", "/machines?"+query+"&after="+page.Next, "").want(t, 200).body
			page = wire.MachinePage{}
			must(t, json.Unmarshal([]byte(body), &page))
			for _, m := range page.Items {
				names = append(names, m.Name)
			}
		}
		return names
	}
	for query, want := range map[string]string{
		"search=02:AB&limit=2":   "x0 x1 | x2 |",
		"search=x&limit=3":       "x0 x1 x2 |",
		"phase=ready,inspecting": "w1 |",
		"role=control-plane":     "cp1 |",
		"search=.21&stuck=true":  "|",
		"group=absent":           "|",
	} {
		if got := strings.Join(pages(query), " "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	for _, phase := range lifecycle.Phases() {
		r.api("GET", "/machines?phase="+string(phase), "").want(t, 200)
	}
	r.api("GET", "/machines?after=gone", "").want(t, 410)
}

func TestTheStreamFollowsChangesAndRemovals(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	var phases []inventory.Phase
	for rack, err := range r.Watch(t.Context()) {
		must(t, err)
		i := slices.IndexFunc(rack.Machines, func(m inventory.MachineView) bool { return m.Name == "w1" })
		if i < 0 {
			break
		}
		if phase := rack.Machines[i].Status.Phase; !slices.Contains(phases, phase) {
			if phases = append(phases, phase); phase == inventory.PhaseNew {
				r.bootLive("w1", blank("A"))
			} else {
				r.api("DELETE", "/machines/w1", "").want(t, 200)
			}
		}
	}
	if fmt.Sprint(phases) != "[new inspecting]" {
		t.Errorf("saw %v", phases)
	}
}

func TestMetricsAreThoseThatTheAlertsUse(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	r.opts.Offline = true
	r.start().fetch("GET", r.url+"/readyz", "").want(t, 503)
	r.opts.Offline = false
	r.start().fetch("GET", r.url+"/readyz", "").want(t, 200)
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	r.api("GET", "/updates", "").want(t, 200) // Some series are absent until the upstreams have answered.

	metrics := r.fetch("GET", r.url+"/metrics", "").want(t, 200,
		`pilotlight_machines{phase="waiting"} 1`, `pilotlight_machines_stuck{cause="disk-not-blank"} 1`, `{code="200",operation="get-a-machine"}`)
	if strings.Contains(metrics.body, "w1") {
		t.Error("a label names a machine")
	}
	rules, err := os.ReadFile("../deploy/alerts.yaml")
	must(t, err)
	for _, name := range regexp.MustCompile(`pilotlight_\w+`).FindAllString(string(rules), -1) {
		metrics.want(t, 200, "# TYPE "+name+" ")
	}
}
