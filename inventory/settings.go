package inventory

import (
	"cmp"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Settings can be given for the rack, for a group and for a machine.
// [Rack.SettingsOf] says how they combine.
type Settings struct {
	Arch Arch `json:"arch,omitempty" enum:"amd64,arm64" doc:"The processor architecture. The default is amd64."`
	// Hostname may hold "{name}", which stands for the machine's name.
	Hostname   string               `json:"hostname,omitempty" doc:"The host name, in which {name} stands for the machine's name."`
	Boot       Boot                 `json:"boot,omitzero" doc:"How the machine is netbooted."`
	SSH        SSH                  `json:"ssh,omitzero"`
	Interfaces map[string]Interface `json:"interfaces,omitempty" doc:"NICs, bonds and VLANs, by name. The name boot stands for the NIC that netboots."`
	Proxy      Proxy                `json:"proxy,omitzero" doc:"The HTTP proxy for image pulls, and for what snippets download."`
	Sysctls    map[string]string    `json:"sysctls,omitempty" doc:"Kernel parameters, such as vm.max_map_count."`
	Sysexts    map[string]Extension `json:"sysexts,omitempty" doc:"More system extensions, by the name that each image declares."`
	Install    Hooks                `json:"install,omitzero" doc:"Shell commands that run around the install, and how the new system is started."`

	Containerd  Containerd        `json:"containerd,omitzero"`
	Kubelet     map[string]any    `json:"kubelet,omitempty" doc:"Fields of KubeletConfiguration, laid over those of kubernetes.kubelet."`
	Labels      map[string]string `json:"labels,omitempty" doc:"Labels of the Kubernetes Node."`
	Annotations map[string]string `json:"annotations,omitempty" doc:"Annotations of the Kubernetes Node." text:"verbatim"`
	Taints      []Taint           `json:"taints,omitempty" doc:"Taints of the Kubernetes Node."`

	Butane   []Snippet `json:"butane,omitempty" doc:"Butane configs of the flatcar variant: paths relative to this file, or the text itself." text:"verbatim"`
	Ignition []Snippet `json:"ignition,omitempty" doc:"Ignition configs: paths relative to this file, or the text itself." text:"verbatim"`
}

// Group holds the settings that its machines share.
type Group struct {
	Settings
	Shared
}

// SSH holds the keys that may log in as the user core.
type SSH struct {
	AuthorizedKeys []string `json:"authorizedKeys,omitempty" doc:"Public keys that may log in as core."`
}

// Proxy leads machines to the web.
type Proxy struct {
	HTTP  string `json:"http,omitempty"`
	HTTPS string `json:"https,omitempty"`
	// Reading a rack file empties these, and puts the password into the URLs.
	PasswordFile string `json:"passwordFile,omitempty" writeOnly:"true" doc:"A file that holds the password of the user in the URLs. The API reads none."`
	PasswordEnv  string `json:"passwordEnv,omitempty" writeOnly:"true" doc:"An environment variable that holds that password. The API reads none."`
	// NoProxy adds to the rack's own networks and names, which never go through it.
	NoProxy []string `json:"noProxy,omitempty" doc:"Hosts, domains and networks to reach directly, beside the rack's own."`
}

// Extension says where a system extension comes from: Flatcar's bakery by
// Version, anywhere by URL and SHA256, or the Flatcar release itself.
type Extension struct {
	Official bool   `json:"official,omitempty" doc:"One of the extensions that Flatcar publishes with each release, such as zfs. It follows os.version."`
	Version  string `json:"version,omitempty" doc:"The version in Flatcar's sysext bakery, spelled as its file is."`
	URL      string `json:"url,omitempty" doc:"Where the image is, if not in the bakery."`
	SHA256   string `json:"sha256,omitempty" doc:"The image's checksum. Required with url."`
}

// Containerd configures a node's container runtime.
type Containerd struct {
	Registries map[string]Registry `json:"registries,omitempty" doc:"By a registry's name, such as docker.io."`
}

// Registry says how a node reaches what the appliance does not mirror.
type Registry struct {
	Mirrors  []string `json:"mirrors,omitempty" doc:"URLs to try, in order, before the registry itself."`
	Username string   `json:"username,omitempty"`
	Password string   `json:"password,omitempty" text:"verbatim" doc:"Reads back as xxxxx. That, or no password, keeps the stored one, if the username and the certificate check are unchanged."`
	Insecure bool     `json:"insecure,omitempty" doc:"Accept any certificate."`

	// Reading a rack file empties these, and sets Password.
	PasswordFile string `json:"passwordFile,omitempty" writeOnly:"true" doc:"A file that holds the password. The API reads none."`
	PasswordEnv  string `json:"passwordEnv,omitempty" writeOnly:"true" doc:"An environment variable that holds the password. The API reads none."`
}

// Hooks are what the live system does around an install. It runs the commands in a shell, as root.
type Hooks struct {
	Before []string `json:"before,omitempty" doc:"Run before the disk $PILOTLIGHT_DISK is written." text:"verbatim"`
	After  []string `json:"after,omitempty" doc:"Run with the new system mounted at $PILOTLIGHT_ROOT." text:"verbatim"`
	Kexec  *bool    `json:"kexec,omitempty" doc:"Start the new system directly, without the firmware. Some hardware does not survive that."`
}

// UsesKexec is false by default.
func (h Hooks) UsesKexec() bool { return h.Kexec != nil && *h.Kexec }

func (h Hooks) over(base Hooks) Hooks {
	return Hooks{slices.Concat(base.Before, h.Before), slices.Concat(base.After, h.After), cmp.Or(h.Kexec, base.Kexec)}
}

// Taint keeps pods off a Node.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect" enum:"NoSchedule,PreferNoSchedule,NoExecute"`
}

// String returns the taint as kubectl spells it.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// SameSlot reports whether two taints have the same key and effect. A Node can have only one of them.
func (t Taint) SameSlot(other Taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

// SettingsOf lays the machine's own settings over its groups', in order, and
// those over the rack's. Lists add up and maps merge; the rest replace. Interfaces'
// networks become addresses. The result shares memory with the rack, so callers must not change it.
func (r *Rack) SettingsOf(m Machine) Settings {
	s := r.Settings
	for _, group := range m.Groups {
		s = r.Groups[group].over(s)
	}
	s = m.over(s)
	s.Interfaces = r.numbered(m, s.Interfaces)
	return s
}

func (s Settings) over(base Settings) Settings {
	overridden := func(t Taint) bool { return slices.ContainsFunc(s.Taints, t.SameSlot) }
	return Settings{
		Arch:       cmp.Or(s.Arch, base.Arch),
		Hostname:   cmp.Or(s.Hostname, base.Hostname),
		Boot:       s.Boot.over(base.Boot),
		SSH:        SSH{union(base.SSH.AuthorizedKeys, s.SSH.AuthorizedKeys)},
		Interfaces: collect.Merge(base.Interfaces, s.Interfaces, Interface.Over),
		Proxy: Proxy{
			HTTP:    cmp.Or(s.Proxy.HTTP, base.Proxy.HTTP),
			HTTPS:   cmp.Or(s.Proxy.HTTPS, base.Proxy.HTTPS),
			NoProxy: union(base.Proxy.NoProxy, s.Proxy.NoProxy),
		},
		Sysctls:     collect.Merge(base.Sysctls, s.Sysctls, collect.Replace),
		Sysexts:     collect.Merge(base.Sysexts, s.Sysexts, collect.Replace),
		Install:     s.Install.over(base.Install),
		Containerd:  Containerd{collect.Merge(base.Containerd.Registries, s.Containerd.Registries, collect.Replace)},
		Kubelet:     collect.Merge(base.Kubelet, s.Kubelet, collect.Replace),
		Labels:      collect.Merge(base.Labels, s.Labels, collect.Replace),
		Annotations: collect.Merge(base.Annotations, s.Annotations, collect.Replace),
		Taints:      append(slices.DeleteFunc(slices.Clone(base.Taints), overridden), s.Taints...),
		Butane:      union(base.Butane, s.Butane),
		Ignition:    union(base.Ignition, s.Ignition),
	}
}

func union[T comparable](base, more []T) []T {
	added := collect.Filter(more, func(item T) bool { return !slices.Contains(base, item) })
	return append(slices.Clip(base), added...)
}
