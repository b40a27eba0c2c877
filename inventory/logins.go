package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// The passwords of proxies and registries stay in the daemon's [Rack], since machines' configs
// are made from it. Whatever shows a rack, a group or a machine masks them, and a rack
// that comes back with one masked or left out keeps the stored one.

// A login is a field of [Settings] that holds a password, or stands for a stored one.
type login struct {
	// field is its path in the settings.
	field string
	// value is the field's, and masked is that with the password masked.
	value, masked string
	// registry is empty for a proxy.
	registry, username string
}

func (l login) lacksPassword() bool { return l.value == "" || l.value == l.masked }

// HasPassword is false if the password is left out or masked, as in an export.
func (r Registry) HasPassword() bool { return r.Password != "" && r.Password != Masked }

// maskProxy masks the password in a URL, and changes no other byte. A user name that stands alone is a token.
func maskProxy(address string) (masked string, hasLogin bool) {
	scheme, rest, _ := strings.Cut(address, "://")
	at := strings.LastIndex(rest, "@")
	if at <= 0 {
		return address, false
	}
	if user, password, _ := strings.Cut(rest[:at], ":"); password != "" {
		return scheme + "://" + user + ":" + Masked + rest[at:], true
	}
	return scheme + "://" + Masked + rest[at:], true
}

// replaceLogins returns a copy in which each login's field has the value that replace gives.
func (s Settings) replaceLogins(replace func(login) string) Settings {
	proxy := func(field, address string) string {
		if masked, hasLogin := maskProxy(address); hasLogin {
			return replace(login{field: field, value: address, masked: masked})
		}
		return address
	}
	s.Proxy.HTTP, s.Proxy.HTTPS = proxy("proxy.http", s.Proxy.HTTP), proxy("proxy.https", s.Proxy.HTTPS)
	s.Containerd.Registries = maps.Clone(s.Containerd.Registries)
	for name, r := range collect.InOrder(s.Containerd.Registries) {
		if r.Username+r.Password != "" {
			field := "containerd.registries." + name + ".password"
			r.Password = replace(login{field: field, value: r.Password, masked: Masked, registry: name, username: r.Username})
			s.Containerd.Registries[name] = r
		}
	}
	return s
}

// replaceLogins does so at every level, and shares the machines if none has a login. at is the level's path, and owner names the level wherever it stands in the file.
func (r *Rack) replaceLogins(replace func(at, owner string, l login) string) *Rack {
	level := func(at, owner string, s Settings) Settings {
		return s.replaceLogins(func(l login) string { return replace(at, owner, l) })
	}
	rack := *r
	rack.Settings, rack.Groups = level("", "rack", r.Settings), maps.Clone(r.Groups)
	for name, group := range collect.InOrder(r.Groups) {
		group.Settings = level("groups."+name+".", "group "+name, group.Settings)
		rack.Groups[name] = group
	}
	mayHaveLogin := func(m Machine) bool { return m.Proxy.HTTP+m.Proxy.HTTPS != "" || len(m.Containerd.Registries) > 0 }
	if slices.ContainsFunc(r.Machines, mayHaveLogin) {
		rack.Machines, rack.settled = slices.Clone(r.Machines), nil // What is settled has copies of the machines.
		for i, m := range r.Machines {
			rack.Machines[i].Settings = level(MachinePath(i)+".", "machine "+m.Name, m.Settings)
		}
	}
	rack.Settle()
	return &rack
}

// WithoutPasswords returns the settings as an operator may read them back.
func (s Settings) WithoutPasswords() Settings {
	return s.replaceLogins(func(l login) string { return l.masked })
}

// WithoutPasswords returns the rack as an operator may read it back. Applying it changes nothing.
func (r *Rack) WithoutPasswords() *Rack {
	return r.replaceLogins(func(_, _ string, l login) string { return l.masked })
}

// A recipient is all that decides who is given a password.
type recipient struct {
	masked, registry, username string
	unverified                 bool
}

func (l login) recipient(unverified map[string]bool) recipient {
	return recipient{l.masked, l.registry, l.username, l.registry != "" && unverified[l.registry]}
}

// unverifiedRegistries returns the hosts that any setting lets be called without a valid certificate.
func (r *Rack) unverifiedRegistries() map[string]bool {
	hosts := map[string]bool{}
	addMirror := func(mirror string, insecure bool) {
		if u, err := url.Parse(mirror); err == nil && (insecure || u.Scheme == "http") {
			hosts[u.Host] = true
			if u.Host == "registry-1.docker.io" {
				hosts["docker.io"] = true
			}
		}
	}
	for _, mirror := range r.Upstreams.Registries {
		addMirror(mirror, false)
	}
	for _, s := range r.Levels() {
		for name, registry := range s.Containerd.Registries {
			hosts[name] = hosts[name] || registry.Insecure
			for _, mirror := range registry.Mirrors {
				addMirror(mirror, registry.Insecure)
			}
		}
	}
	return hosts
}

// WithPasswordsOf returns the rack with the passwords that it leaves out taken from stored, where
// they would go to the same recipient. A login that has moved to another group or machine
// keeps its password unless stored has several for that recipient.
func (r *Rack) WithPasswordsOf(stored *Rack) *Rack {
	byPlace := map[recipient]map[string]string{}
	unverified := stored.unverifiedRegistries()
	stored.replaceLogins(func(_, owner string, l login) string {
		to := l.recipient(unverified)
		if byPlace[to] == nil {
			byPlace[to] = map[string]string{}
		}
		byPlace[to][owner+" "+l.field] = l.value
		return l.value
	})
	only := map[recipient]string{}
	for to, values := range byPlace {
		if distinct := slices.Compact(slices.Sorted(maps.Values(values))); len(distinct) == 1 {
			only[to] = distinct[0]
		}
	}
	unverified = r.unverifiedRegistries()
	return r.replaceLogins(func(_, owner string, l login) string {
		if !l.lacksPassword() {
			return l.value
		}
		to := l.recipient(unverified)
		return cmp.Or(byPlace[to][owner+" "+l.field], only[to], l.value)
	})
}

// MissingPasswords refuses each login that has none.
func (r *Rack) MissingPasswords() (refused []Change) {
	r.replaceLogins(func(at, _ string, l login) string {
		if !l.lacksPassword() {
			return l.value
		}
		reason := "must be given, since none is stored here for this registry, user name and certificate check"
		if l.registry == "" {
			reason = fmt.Sprintf("needs its password in place of %s, since none is stored here for this URL", Masked)
		}
		refused = append(refused, Change{Field: at + l.field, Effect: EffectRefused, Path: at + l.field, Reason: reason})
		return l.value
	})
	return refused
}
