package operatorapi

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// draft is the rack with one machine or group as a caller sent it. It is validated
// like a whole rack, so that there is one set of rules, for stored passwords too.
type draft struct {
	*inventory.Rack
	Machines []json.RawMessage          `json:"machines,omitempty"`
	Groups   map[string]json.RawMessage `json:"groups,omitempty"`

	consent inventory.Consent
}

// putMachine replaces the i-th machine, or adds it. The others stay null, and are taken from the Rack.
func (d *draft) putMachine(i int, text json.RawMessage) {
	end := min(i+1, len(d.Machines))
	d.Machines, d.Rack.Machines = slices.Replace(d.Machines, i, end, text), slices.Replace(d.Rack.Machines, i, end, inventory.Machine{})
}

func (d *draft) deleteMachine(i int) {
	d.Machines, d.Rack.Machines = slices.Delete(d.Machines, i, i+1), slices.Delete(d.Rack.Machines, i, i+1)
}

type editRequest struct {
	Name string `path:"name"`
	Conditions
	RawBody []byte `contentType:"application/json"`
}

type deleteRequest struct {
	Name string `path:"name"`
	Conditions
}

// fields returns the body's fields, without name and status. A name in the body must match the path.
func (in *editRequest) fields() (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(in.RawBody, &fields); err != nil || fields == nil {
		return nil, huma.Error400BadRequest("the body must be a JSON object", err)
	}
	var name string
	if given, ok := fields["name"]; ok && (json.Unmarshal(given, &name) != nil || name != in.Name) {
		return nil, huma.Error422UnprocessableEntity(in.Name+" cannot be renamed",
			&huma.ErrorDetail{Location: "body.name", Message: "must be " + in.Name + ", as in the path"})
	}
	delete(fields, "name")
	delete(fields, "status")
	return fields, nil
}

// edit validates and applies the rack as change leaves it. tag is the current ETag of what is edited, and
// sent is the rack path of the request body, such as "groups.storage". The caller holds the editing lock.
func (a *API) edit(conditions Conditions, tag, sent string, change func(*draft)) (wire.Applied, error) {
	if a.Store.Rack().Name == "" {
		return wire.Applied{}, conflictf("there is no rack yet; run `pilotlight apply -f FILE` first")
	}
	if err := conditions.check(tag); err != nil {
		return wire.Applied{}, err
	}
	d := &draft{Rack: a.Store.Rack().WithoutPasswords().Terse(), Groups: map[string]json.RawMessage{}}
	d.Machines = make([]json.RawMessage, len(d.Rack.Machines))
	for name, group := range d.Rack.Groups {
		d.Groups[name] = encode(group)
	}
	change(d)
	rules := rackfile.EditRules(a.Store.Rack(), a.Checks...)
	rules.Kept = d.Rack.Machines
	file, err := rules.Parse("", encode(d))
	if err != nil {
		return wire.Applied{}, rackError(http.StatusUnprocessableEntity, err, sent)
	}
	file.Consent = d.consent
	changes, err := a.Apply(file)
	applied := wire.Applied{Changes: append([]inventory.Change{}, changes...), Warnings: file.Warnings}
	return applied, rackError(http.StatusConflict, err, sent)
}

// encode is for values that were decoded from JSON, and so cannot fail.
func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// noBody stands for the rack path of a request without a body.
const noBody = "-"
