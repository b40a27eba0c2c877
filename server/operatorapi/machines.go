package operatorapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

type machineQuery struct {
	Phases []inventory.Phase `query:"phase" enum:"discovered,new,inspecting,waiting,installing,installed,joining,ready,upgrading,failed,retired" doc:"Any of these, with commas between."`
	Role   inventory.Role    `query:"role" enum:"control-plane,etcd,load-balancer,worker"`
	Group  string            `query:"group"`
	Stuck  bool              `query:"stuck" doc:"Only those with a diagnosis."`
	Search string            `query:"search" maxLength:"256" doc:"A part of the name, the address or a MAC."`
	Limit  int               `query:"limit" minimum:"0" doc:"Without one, all."`
	After  string            `query:"after" doc:"The next of the page before."`
}

func (q *machineQuery) matches(m inventory.MachineView) bool {
	search := strings.ToLower(q.Search)
	return (len(q.Phases) == 0 || slices.Contains(q.Phases, m.Status.Phase)) &&
		(q.Role == "" || m.Has(q.Role)) &&
		(q.Group == "" || slices.Contains(m.Groups, q.Group)) &&
		(!q.Stuck || m.Status.Diagnosis != nil) &&
		(strings.Contains(m.Name, search) || m.Status.Address.IsValid() && strings.Contains(m.Status.Address.String(), search) ||
			slices.ContainsFunc(m.MACs, func(mac inventory.MAC) bool { return strings.Contains(mac.String(), search) }))
}

func (q *machineQuery) filters() bool {
	return len(q.Phases) > 0 || q.Role != "" || q.Group != "" || q.Stuck || q.Search != ""
}

func (a *API) listMachines(ctx context.Context, q *machineQuery) (wire.MachinePage, error) {
	all, page := a.Store.Listing(), wire.MachinePage{Items: []inventory.MachineView{}}
	after, filters := -1, q.filters()
	// The place is found before filtering, since the machine may have left the filter meanwhile.
	if q.After != "" {
		if after = all.Index(q.After); after < 0 {
			return page, huma.Error410Gone(fmt.Sprintf("%q is no longer in the rack; start from the first page", q.After))
		}
	}
	for i := range all.Len() {
		var m *inventory.MachineView
		if filters {
			if m = new(all.View(i)); !q.matches(*m) {
				continue
			}
		}
		page.Total++
		switch {
		case i <= after:
		case q.Limit == 0 || len(page.Items) < q.Limit:
			if m == nil {
				m = new(all.View(i))
			}
			page.Items = append(page.Items, callerOf(ctx).sees(*m))
		default:
			page.Next = page.Items[len(page.Items)-1].Name
		}
	}
	return page, nil
}

// machine returns a listed or dropped machine, without its passwords.
func (a *API) machine(name string) (inventory.MachineView, error) {
	m, listed := a.Store.View(name)
	if !listed {
		return m, huma.Error404NotFound(fmt.Sprintf("the rack has no machine named %q", name))
	}
	m.Settings = m.WithoutPasswords()
	return m, nil
}

// anyMachine returns a machine that is listed or discovered.
func (a *API) anyMachine(name string) (inventory.MachineView, error) {
	m, err := a.machine(name)
	if err != nil {
		if discovered, found := collect.Find(a.Store.Discovered(), func(m inventory.MachineView) bool { return m.Name == name }); found {
			return discovered, nil
		}
	}
	return m, err
}

func (a *API) getMachine(ctx context.Context, in *named) (inventory.MachineView, string, error) {
	m, err := a.anyMachine(in.Name)
	// The tag is of the redacted machine. Otherwise a reader could use it to test guesses at the serial.
	m = callerOf(ctx).sees(m)
	if m.Status.Phase == inventory.PhaseDiscovered || m.Status.Dropped {
		return m, "", err // The rack file has no entry for this machine.
	}
	return m, tagOf(m.Machine), err
}

func (a *API) timeline(ctx context.Context, in *named) (list wire.List[inventory.Entry], err error) {
	if _, err := a.anyMachine(in.Name); err != nil {
		return list, err
	}
	entries, err := a.Store.Timeline(in.Name)
	if callerOf(ctx).Role != inventory.Admin {
		entries = collect.Map(entries, inventory.Entry.Redacted)
	}
	list.Items = append([]inventory.Entry{}, entries...)
	return list, err
}

// place returns where the machine is in the rack, and its tag; or the place for a new one, and no tag.
func (a *API) place(name string) (index int, tag string) {
	machines := a.Store.Rack().Machines
	if i := slices.IndexFunc(machines, func(m inventory.Machine) bool { return m.Name == name }); i >= 0 {
		m := machines[i]
		m.Settings = m.WithoutPasswords()
		return i, tagOf(m)
	}
	return len(machines), ""
}

func (a *API) putMachine(_ context.Context, in *editRequest) (none inventory.MachineView, _ string, err error) {
	fields, err := in.fields()
	if err != nil {
		return none, "", err
	}
	fields["name"] = encode(in.Name)

	a.editing.Lock()
	defer a.editing.Unlock()
	i, tag := a.place(in.Name)
	put := func(d *draft) { d.putMachine(i, encode(fields)) }
	if _, err := a.edit(in.Conditions, tag, inventory.MachinePath(i), put); err != nil {
		return none, "", err
	}
	m, err := a.machine(in.Name)
	return m, tagOf(m.Machine), err
}

type deleteMachineRequest struct {
	Name string `path:"name"`
	Conditions
	Prune bool `query:"prune" doc:"Agree to drop it although it is installed and not retired."`
}

// deleteMachine drops the entry. The machine and its history are left as they are.
func (a *API) deleteMachine(_ context.Context, in *deleteMachineRequest) (wire.Applied, error) {
	a.editing.Lock()
	defer a.editing.Unlock()
	if m, err := a.machine(in.Name); err != nil {
		return wire.Applied{}, err
	} else if m.Status.Dropped {
		return wire.Applied{}, conflictf("%s is dropped already, and stays listed until `pilotlight remove %[1]s`", in.Name)
	}
	i, tag := a.place(in.Name)
	return a.edit(in.Conditions, tag, noBody, func(d *draft) {
		d.deleteMachine(i)
		d.consent.Prune = in.Prune
	})
}

func (a *API) discoveredNames() []string {
	names := []string{}
	for _, m := range a.Store.Discovered() {
		names = append(names, m.Name)
	}
	return names
}

func (a *API) forgetAllDiscovered(context.Context, *nothing) (wire.List[string], error) {
	names := a.discoveredNames()
	return wire.List[string]{Items: names}, a.Store.ForgetDiscovered(names...)
}

func (a *API) forgetDiscovered(_ context.Context, in *named) (wire.List[string], error) {
	if !slices.Contains(a.discoveredNames(), in.Name) {
		return wire.List[string]{}, huma.Error404NotFound(fmt.Sprintf("no discovered machine is named %q", in.Name))
	}
	return wire.List[string]{Items: []string{in.Name}}, a.Store.ForgetDiscovered(in.Name)
}
