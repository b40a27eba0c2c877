package netbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// devicesPerQuery keeps a request's first line within gunicorn's 4,094 bytes, with IDs of up to seven digits.
const devicesPerQuery = 200

// Read returns the chosen devices in the order of their IDs, and what it has left out of them.
func Read(ctx context.Context, server Server, selection Selection) (found []hosts.Host, skipped []inventory.Problem, err error) {
	c, err := newClient(server)
	if err != nil {
		return nil, nil, err
	}
	defer c.transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeoutCause(ctx, totalTimeout, fmt.Errorf("not finished within %v; choose fewer devices", totalTimeout))
	defer cancel()

	filter, err := selection.filter(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	filter.Set("exclude", "config_context") // It is slow to compute, and may hold secrets.
	devices, err := list[device](ctx, c, "dcim/devices/", filter, maxDevices)
	if err != nil {
		return nil, nil, err
	}
	if len(devices) == 0 {
		return nil, nil, errors.New("NetBox has no device that matches all of --site, --rack and --tag and that this token may view")
	}

	r := &reader{interfaces: map[int][]iface{}, addresses: map[int][]address{}}
	for batch := range slices.Chunk(r.usable(devices), devicesPerQuery) {
		if err := r.fetch(ctx, c, batch); err != nil {
			return nil, nil, err
		}
		for _, d := range batch {
			if len(r.interfaces[d.ID]) == 0 {
				r.skipDevice(d, "it has no interfaces")
			} else {
				found = append(found, r.host(d))
			}
		}
	}
	return found, r.skipped, nil
}

type reader struct {
	// interfaces are by the ID of their device, and addresses by that of their interface.
	interfaces map[int][]iface
	addresses  map[int][]address
	skipped    []inventory.Problem
}

func (r *reader) skipf(at hosts.Place, format string, args ...any) {
	r.skipped = append(r.skipped, at.Problemf(format, args...))
}

func (r *reader) skipDevice(d device, why string) {
	r.skipf(d.place(), "%s is skipped: %s", cmp.Or(d.Name, fmt.Sprint("#", d.ID)), why)
}

// usable keeps the active devices that have a name of their own. NetBox allows a name once
// for each site and tenant, and nothing says which of two devices is meant.
func (r *reader) usable(devices []device) []device {
	uses := map[string]int{}
	devices = collect.Filter(devices, func(d device) bool {
		switch {
		case d.Status.Value != "active":
			r.skipDevice(d, "its status is "+d.Status.Value)
		case d.Name == "":
			r.skipDevice(d, "it has no name")
		default:
			uses[strings.ToLower(d.Name)]++
			return true
		}
		return false
	})
	return collect.Filter(devices, func(d device) bool {
		unique := uses[strings.ToLower(d.Name)] == 1
		if !unique {
			r.skipDevice(d, "another device has the same name; rename one, or choose fewer devices")
		}
		return unique
	})
}

// fetch replaces the interfaces and addresses with those of some devices.
func (r *reader) fetch(ctx context.Context, c *client, devices []device) error {
	filter := url.Values{"device_id": collect.Map(devices, func(d device) string { return strconv.Itoa(d.ID) })}
	interfaces, err := list[iface](ctx, c, "dcim/interfaces/", filter, maxObjects)
	if err != nil {
		return err
	}
	addresses, err := list[address](ctx, c, "ipam/ip-addresses/", filter, maxObjects)
	clear(r.interfaces)
	clear(r.addresses)
	for _, i := range interfaces {
		r.interfaces[i.Device.ID] = append(r.interfaces[i.Device.ID], i)
	}
	for _, a := range addresses {
		r.addresses[a.InterfaceID] = append(r.addresses[a.InterfaceID], a)
	}
	return err
}
