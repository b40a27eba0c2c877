package ignition

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// settingFor says what to use instead of one of our files.
var settingFor = map[string]string{
	"/etc/hostname":            "set hostname in the rack file",
	"/etc/flatcar/update.conf": "nodes never update or reboot by themselves, so remove it",
	inventory.SysctlPath:       "set sysctls in the rack file",
}

// GRUB and Flatcar's helper script both act on other characters.
var kernelArgument = regexp.MustCompile(`^[A-Za-z0-9_.,:=/+@ ()%!~-]+$`)

// bootArguments would have Flatcar boot something else, or run Ignition at every boot.
var bootArguments = regexp.MustCompile(`(^| )(root|usr|mount\.usr|verity\.usr\w*|(flatcar|coreos)\.first_boot|` +
	`(ignition|flatcar|coreos)\.config\.url)(=| |$)`)

// inUsr are the directories of the read-only /usr, and the links that lead into it.
var inUsr = []string{"/usr", "/bin", "/sbin", "/lib", "/lib64"}

// inspection gathers the conflicts between one config and what is reserved.
type inspection struct {
	reservation
	inventory.Problems
}

// clashes returns problems whose paths are Ignition's.
func (t reservation) clashes(c types.Config) inventory.Problems {
	in := inspection{reservation: t}
	for i, file := range c.Storage.Files {
		in.node(fmt.Sprintf("storage.files[%d].path", i), file.Path, true)
	}
	for i, link := range c.Storage.Links {
		at, off := fmt.Sprintf("storage.links[%d].path", i), *cmp.Or(link.Target, new("")) == "/dev/null"
		switch {
		case off && link.Path == "/etc/extensions/containerd-flatcar.raw" && in.runs(inventory.KubernetesSysext) && !in.runs("containerd"):
			in.Addf(at, "Kubernetes needs containerd; list another under sysexts, or keep Flatcar's")
		case off && link.Path == dockerSysextPath: // We say the same.
		default:
			in.node(at, link.Path, true)
		}
	}
	for i, dir := range c.Storage.Directories {
		in.node(fmt.Sprintf("storage.directories[%d].path", i), dir.Path, util.IsTrue(dir.Overwrite))
	}
	in.storage(c.Storage)
	for i, u := range c.Systemd.Units {
		in.unit(fmt.Sprintf("systemd.units[%d]", i), u)
	}
	in.arguments("kernelArguments.shouldExist", c.KernelArguments.ShouldExist)
	in.arguments("kernelArguments.shouldNotExist", c.KernelArguments.ShouldNotExist)
	for i, user := range c.Passwd.Users {
		if user.Name == loginUser && util.IsFalse(user.ShouldExist) {
			in.Addf(fmt.Sprintf("passwd.users[%d]", i), "%s has the rack's SSH keys, and cannot be removed", loginUser)
		}
	}
	for at, resource := range resourcesOf(&c) {
		if !isInline(*resource) && !isWeb(*resource) {
			in.Warnf(at+".source", "only http and https are fetched at the install, so the first boot will wait for this")
		} else if isInline(*resource) {
			if err := verify(*resource); err != nil {
				in.Addf(at, "the first boot would fail: %v", err)
			}
		}
	}
	return in.Problems
}

func (in *inspection) runs(sysext string) bool { return slices.Contains(in.sysexts, sysext) }

func (in *inspection) arguments(list string, arguments []types.KernelArgument) {
	for i, argument := range arguments {
		switch at := fmt.Sprintf("%s[%d]", list, i); {
		case !kernelArgument.MatchString(string(argument)):
			in.Addf(at, "%q cannot pass through Flatcar's grub.cfg unchanged; leave out quotes, $, \\ and the like", argument)
		case bootArguments.MatchString(string(argument)):
			in.Addf(at, "%q is reserved, since Flatcar's boot depends on it", argument)
		}
	}
}

// under reports whether name is dir, or inside it.
func under(name, dir string) bool { return dir == "/" || strings.HasPrefix(name+"/", dir+"/") }

// node checks a path that is written. It displaces whatever is below it, unless it is a plain directory.
func (in *inspection) node(at, name string, displaces bool) {
	name = path.Clean(name)
	ours := slices.Concat(in.written, in.staged, []string{NetworkDir + "10-pilotlight"})
	dir, base := path.Split(name)

	switch i := slices.IndexFunc(ours, func(our string) bool { return under(name, our) || displaces && under(our, name) }); {
	case i >= 0 && ours[i] != name && under(ours[i], name):
		in.Addf(at, "%s would take the place of the directory that holds Pilotlight's %s; use a path below it", name, ours[i])
	case i >= 0, dir == NetworkDir && strings.Contains(base, "-pilotlight-"):
		in.Addf(at, "%s is Pilotlight's own; %s", name, cmp.Or(settingFor[name], "use another path"))
	case slices.ContainsFunc(inUsr, func(dir string) bool { return under(name, dir) }) && !under(name, "/usr/share/oem"):
		in.Addf(at, "%s is read-only on Flatcar, so the first boot would fail; use /opt or /etc", dir)
	case dir == NetworkDir && base < "10-pilotlight" && path.Ext(base) == ".network":
		in.Warnf(at, "%s sorts before Pilotlight's network files, and takes over every link that it matches", base)
	case name == inventory.EnabledSysextsPath:
		in.Warnf(at, "Flatcar downloads these at boot, and fails without the internet; "+
			"list each as `NAME: {official: true}` under sysexts to have it staged")
	}
}

func (in *inspection) mount(at, where string) {
	where = path.Clean(where)
	if i := slices.IndexFunc(in.staged, func(staged string) bool { return under(staged, where) || under(where, staged) }); i >= 0 {
		in.Addf(at, "a mount at %s would hide %s, which the agent stages; mount a directory beside that one, such as /var/lib/containerd",
			where, in.staged[i])
	}
}

func (in *inspection) unit(at string, u types.Unit) {
	off := util.IsTrue(u.Mask) || util.IsFalse(u.Enabled)
	switch {
	case strings.HasPrefix(u.Name, "pilotlight-") && (off || u.Contents != nil):
		in.Addf(at+".name", "%s is Pilotlight's own; use a drop-in", u.Name)
	case in.runs(inventory.KubernetesSysext) && util.IsTrue(u.Mask) && (u.Name == "containerd.service" || u.Name == "kubelet.service"):
		in.Addf(at+".name", "Kubernetes needs %s; do not mask it", u.Name)
	case u.Name == "systemd-networkd.service" && off:
		in.Addf(at+".name", "the machine would have no network without %s", u.Name)
	case u.Name == "update-engine.service" && off:
		in.Warnf(at+".name", "updates are off already, and without this unit a boot after an update is never marked as good")
	case path.Ext(u.Name) == ".mount" && u.Contents != nil && !off:
		// A filesystem's generated unit is reported with the filesystem.
		if !slices.ContainsFunc(in.Problems, func(p inventory.Problem) bool { return strings.HasPrefix(p.Path, "storage.filesystems") }) {
			in.mount(at+".name", unit.UnitNamePathUnescape(strings.TrimSuffix(u.Name, ".mount")))
		}
	}
	for j, dropIn := range u.Dropins {
		if strings.Contains(dropIn.Name, "-pilotlight") {
			in.Addf(fmt.Sprintf("%s.dropins[%d].name", at, j), "%s is Pilotlight's own; use another name", dropIn.Name)
		}
	}
}
