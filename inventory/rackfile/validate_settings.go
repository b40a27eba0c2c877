package rackfile

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

var (
	sysctlName    = regexp.MustCompile(`^[a-z][a-z0-9_]*([./][A-Za-z0-9_@:-]+)+$`)
	sysextVersion = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,62}$`)
	sha256Hex     = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
)

const (
	// maxHostnameBytes is Linux's.
	maxHostnameBytes = 64
	// maxHookBytes is within the 128 KiB that Linux passes as one argument.
	maxHookBytes = 64 << 10
)

// origin returns the path of the last level of the i-th machine that has something.
func origin(r *inventory.Rack, i int, has func(inventory.Settings) bool) string {
	m := r.Machines[i]
	if has(m.Settings) {
		return inventory.MachinePath(i) + "."
	}
	for _, group := range slices.Backward(m.Groups) {
		if has(r.Groups[group].Settings) {
			return "groups." + group + "."
		}
	}
	return ""
}

// settings checks what can be judged at one level.
func (v *validator) settings(at string, s inventory.Settings) {
	optionalOneOf(v, at+"arch", s.Arch, inventory.AMD64, inventory.ARM64)
	v.boot(at+"boot", s.Boot)
	v.sshKeys(at+"ssh.authorizedKeys", s.SSH.AuthorizedKeys)
	v.proxy(at+"proxy", s.Proxy)
	v.hooks(at+"install.before", s.Install.Before)
	v.hooks(at+"install.after", s.Install.After)
	v.nodeMetadata(at, s)
	v.componentFaults(at+"kubelet", v.kubeletFaults(s.Kubelet))
	for name, link := range collect.InOrder(s.Interfaces) {
		v.link(at+"interfaces."+name, name, link)
	}
	for name, value := range collect.InOrder(s.Sysctls) {
		v.sysctl(at+"sysctls."+name, name, value)
	}
	for name, registry := range collect.InOrder(s.Containerd.Registries) {
		v.registry(at+"containerd.registries."+name, name, registry)
	}
	for name, extension := range collect.InOrder(s.Sysexts) {
		v.sysext(at+"sysexts."+name, name, extension)
	}
}

func (v *validator) hostname(i int, pattern string) {
	m := v.rack.Machines[i]
	if !inventory.IsLabel(m.Name) {
		return
	}
	path, hostname := inventory.MachinePath(i)+".name", inventory.HostnameOf(m, pattern)
	if pattern != "" {
		path = origin(v.rack, i, func(s inventory.Settings) bool { return s.Hostname != "" }) + "hostname"
	}
	switch other, taken := v.hostnames[hostname]; {
	case len(hostname) > maxHostnameBytes || !inventory.IsDomain(hostname):
		v.Addf(path, "%q must give a host name of at most %d letters, digits, hyphens and dots, as {name}.example.com does",
			pattern, maxHostnameBytes)
	case taken && other != m.Name:
		v.Addf(path, "%s is the host name of %s already; {name} stands for each machine's own name", hostname, other)
	default:
		v.hostnames[hostname] = m.Name
	}
}

func (v *validator) proxy(path string, proxy inventory.Proxy) {
	for _, address := range [...]struct{ field, text string }{{".http", proxy.HTTP}, {".https", proxy.HTTPS}} {
		field, text := address.field, address.text
		if text == "" {
			continue
		}
		// The message leaves the URL out, since it may hold a password.
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsFunc(text, unicode.IsSpace) {
			v.Addf(path+field, "must be a URL such as http://proxy.example.com:3128, with any odd character of a password percent-encoded")
		} else {
			v.port(path+field, u)
		}
	}
	for i, text := range proxy.NoProxy {
		v.oneLine(yamldoc.Item(path+".noProxy", i), text)
	}
}

func (v *validator) oneLine(path, text string) {
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && !unicode.IsPrint(r) }) {
		v.Addf(path, "must be one line of printable text")
	}
}

func (v *validator) sysctl(path, name, value string) {
	switch {
	case !sysctlName.MatchString(name):
		v.Addf(path, "%q is not a kernel parameter's name, such as vm.max_map_count", name)
	case value == "":
		v.Addf(path, "needs a value")
	case strings.HasSuffix(value, `\`):
		v.Addf(path, "must not end in a backslash")
	default:
		v.oneLine(path, value)
	}
}

func (v *validator) sysext(path, name string, e inventory.Extension) {
	switch {
	case !inventory.ValidSysextName(name):
		v.Addf(path, "%q must be the name that the image declares: lower-case letters, digits and hyphens, with no version", name)
	case v.rack.Kubernetes != nil && name == inventory.KubernetesSysext:
		v.Addf(path, "comes with kubernetes.version; remove it here")
	case name == "docker-flatcar" || name == "containerd-flatcar":
		v.Addf(path, "is the name of one that Flatcar brings itself")
	case e.Official:
		v.officialSysext(path, name, e)
	case e.URL == "" && !sysextVersion.MatchString(e.Version):
		v.Addf(path+".version",
			"must be the version in the bakery's file name, such as v1.80.3, unless url and sha256 are given, or official is true")
	case e.URL != "" && e.Version != "":
		v.Addf(path+".version", "has no meaning beside url; remove one")
	case (e.URL != "" || e.SHA256 != "") && !sha256Hex.MatchString(e.SHA256):
		v.Addf(path+".sha256", "must be the 64 hex digits that sha256sum prints for the image")
	}
	v.optionalURL(path+".url", e.URL)
}

func (v *validator) hooks(path string, commands []string) {
	for i, command := range commands {
		if strings.TrimSpace(command) == "" || len(command) > maxHookBytes || strings.ContainsRune(command, 0) {
			v.Addf(yamldoc.Item(path, i), "must be a shell command of at most %d KiB", maxHookBytes>>10)
		}
	}
}

func (v *validator) nodeMetadata(at string, s inventory.Settings) {
	key := func(path, key string) {
		if len(validation.IsQualifiedName(key)) > 0 {
			v.Addf(path, "%q is not a key such as tier or example.com/tier, of at most 63 characters after the slash", key)
		} else if strings.HasPrefix(key, inventory.OwnRegistry+"/") {
			v.Addf(path, "keys under %s/ are Pilotlight's own", inventory.OwnRegistry)
		}
	}
	value := func(path, value string) {
		if len(validation.IsValidLabelValue(value)) > 0 {
			v.Addf(path, "%q must be at most 63 letters, digits and inner hyphens, underscores and dots", value)
		}
	}
	for name, text := range collect.InOrder(s.Labels) {
		key(at+"labels."+name, name)
		value(at+"labels."+name, text)
	}
	for name := range collect.InOrder(s.Annotations) {
		key(at+"annotations."+name, name)
	}
	for i, taint := range s.Taints {
		path := yamldoc.Item(at+"taints", i)
		key(path+".key", taint.Key)
		value(path+".value", taint.Value)
		oneOf(v, path+".effect", taint.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
		if slices.ContainsFunc(s.Taints[:i], taint.SameSlot) {
			v.Addf(path, "has the key and effect of an earlier taint; remove one")
		}
	}
}
