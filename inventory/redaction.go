package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Redacted returns the machine as a read-only caller sees it. That leaves out all that
// proves its identity, and every setting in which an operator might have put a secret.
func (v MachineView) Redacted() MachineView {
	v.Machine = Machine{
		Name: v.Name, MACs: v.MACs, Roles: v.Roles, Address: v.Address, Groups: v.Groups,
		Settings: Settings{Arch: v.Arch, Hostname: v.Hostname, Labels: v.Labels, Taints: v.Taints},
	}
	v.Status.Unconfigured, _, _ = strings.Cut(v.Status.Unconfigured, "\n")
	v.Status.Wipe = v.Status.Wipe.Redacted()
	if v.Status.Disk != nil {
		v.Status.Disk = new(v.Status.Disk.redacted())
	}
	if v.Status.Hardware != nil {
		h := *v.Status.Hardware
		h.Serial, h.UUID, h.Disks = "", "", slices.Clone(h.Disks)
		h.BMCAddresses = nil
		for i, disk := range h.Disks {
			h.Disks[i] = disk.redacted()
		}
		v.Status.Hardware = &h
	}
	return v
}

func (d Disk) redacted() Disk {
	d.Serial, d.WWN, d.Links = "", "", nil // The links are named after the other two.
	return d
}

// Redacted returns the entry without a program's output, which may quote anything.
func (e Entry) Redacted() Entry {
	e.Message = e.Summary()
	return e
}

// StoredFaultNotice begins the notice of each fault in the stored rack.
const StoredFaultNotice = "the stored rack is served, but would be refused as a new one"

// Redacted returns the status without the stored rack's faults, which may quote any setting.
func (s RackStatus) Redacted() RackStatus {
	s.Notices = slices.Clone(s.Notices)
	for i, notice := range s.Notices {
		if strings.HasPrefix(notice, StoredFaultNotice) {
			s.Notices[i] = StoredFaultNotice + "; an admin's `pilotlight status` says why"
		}
	}
	s.Notices = slices.Compact(s.Notices)
	return s
}

// WithoutFreeText returns the rack as an outsider may see it. It masks the passwords, and each text that may hold anything:
// snippets, their files, install commands, annotations, patches and the platform's values. It returns those texts too.
func (r *Rack) WithoutFreeText() (_ *Rack, texts []string) {
	mask := func(text string) string {
		if text == "" {
			return ""
		}
		texts = append(texts, text)
		return Masked
	}
	maskSnippet := func(s Snippet) Snippet {
		if s.Inline() {
			return Snippet(mask(string(s)))
		}
		return s
	}
	maskSettings := func(s Settings) Settings {
		s.Butane, s.Ignition = collect.Map(s.Butane, maskSnippet), collect.Map(s.Ignition, maskSnippet)
		s.Install.Before, s.Install.After = collect.Map(s.Install.Before, mask), collect.Map(s.Install.After, mask)
		s.Annotations = mapValues(s.Annotations, mask)
		return s
	}
	var maskValue func(any) any
	maskValue = func(value any) any {
		switch value := value.(type) {
		case map[string]any:
			return mapValues(value, maskValue)
		case []any:
			return collect.Map(value, maskValue)
		case string:
			return mask(value)
		case bool, nil:
			return value
		}
		return Masked
	}

	rack := *r.WithoutPasswords()
	rack.Settings, rack.settled = maskSettings(rack.Settings), nil
	rack.Groups = mapValues(rack.Groups, func(g Group) Group { return Group{maskSettings(g.Settings), g.Shared} })
	rack.Machines = collect.Map(rack.Machines, func(m Machine) Machine {
		m.Settings = maskSettings(m.Settings)
		return m
	})
	rack.Files = mapValues(rack.Files, func(f File) File {
		f.Text, f.Base64 = mask(string(f.Content())), nil
		return f
	})
	rack.Platform.Values = mapValues(rack.Platform.Values, maskValue)
	if rack.Kubernetes != nil {
		k := *rack.Kubernetes
		k.Patches, k.Balancer.HAProxy = mapValues(k.Patches, mask), mask(k.Balancer.HAProxy)
		rack.Kubernetes = &k
	}
	return &rack, texts
}

func mapValues[T any](items map[string]T, convert func(T) T) map[string]T {
	converted := maps.Clone(items)
	for key, item := range items {
		converted[key] = convert(item)
	}
	return converted
}
