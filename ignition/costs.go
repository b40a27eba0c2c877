package ignition

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// Directories whose changes take more than a restart of some units.
const (
	// NetworkDir holds networkd's files.
	NetworkDir = "/etc/systemd/network/"
	// CertificateDir holds the authorities that the machine trusts.
	CertificateDir = "/etc/ssl/certs/"
)

// An Effect is what it takes for a change to one path to count.
type Effect struct {
	Cost inventory.Cost `json:"cost"`
	// Units are those to restart.
	Units []string `json:"units,omitempty"`
}

func restarts(units ...string) Effect { return Effect{inventory.CostRestart, units} }

var reboots = Effect{Cost: inventory.CostReboot}

// effects are by path, and the first match counts. A file that is in no such place, and that no unit names, is only written.
var effects = []struct {
	paths *regexp.Regexp
	Effect
}{
	{regexp.MustCompile(`^/etc/systemd/network/.*\.network(\.d\b.*)?$`), restarts()},
	{regexp.MustCompile(`^/etc/systemd/resolved\.conf`), restarts("systemd-resolved.service")},
	{regexp.MustCompile(`^/etc/systemd/timesyncd\.conf`), restarts("systemd-timesyncd.service")},
	{regexp.MustCompile(`^/etc/systemd/journald\.conf`), restarts("systemd-journald.service")},
	{regexp.MustCompile(`^/etc/containerd/certs\.d/`), Effect{Cost: inventory.CostNone}},
	{regexp.MustCompile(`^/etc/containerd/`), restarts("containerd.service")},
	{regexp.MustCompile(`^/etc/docker/`), restarts("docker.service")},
	{regexp.MustCompile(`^/etc/ssl/certs/`), restarts("containerd.service", "docker.service")},
	{regexp.MustCompile(`^/etc/(default|sysconfig)/kubelet$|^/var/lib/kubelet/`), restarts("kubelet.service")},
	// These act at once, and can take a Node down, so they go to one machine first.
	{regexp.MustCompile(`^/etc/(kubernetes/|cni/|(resolv\.conf|hosts|nsswitch\.conf)$)|^/opt/cni/`), restarts()},
	// These are read only at boot.
	{regexp.MustCompile(`^/etc/(systemd|extensions|flatcar|coreos|modules-load\.d|modprobe\.d|sysctl\.d|tmpfiles\.d|sysusers\.d|udev|selinux|` +
		`audit|iscsi|lvm|multipath)/|^/etc/(sysctl\.conf|multipath\.conf|mdadm\.conf|fstab|crypttab|environment)$|` +
		`^/(oem|usr/share/oem|opt/extensions|var/lib/extensions|var/lib/ip6?tables|var/lib/nftables)/`), reboots},
}

var (
	unitFile = regexp.MustCompile(`^` + unitDir + `([^/]+\.[a-z]+?)(\.d(/[^/]+)?)?$`)
	// restartable leaves out mounts, swap and slices, which pods may be using, and what cannot be restarted under a running system.
	restartable = regexp.MustCompile(`\.(service|timer|path|socket)$`)
	vitalUnit   = regexp.MustCompile(`^(dbus|systemd-networkd|pilotlight-agent)\b`)
)

// unitEffect is that of a change to a unit's text, or to whether it is enabled.
func unitEffect(name string) Effect {
	if !restartable.MatchString(name) || vitalUnit.MatchString(name) {
		return reboots
	}
	return restarts(name)
}

func effectOf(c types.Config, name string, kind entryKind) Effect {
	if unit := unitFile.FindStringSubmatch(name); unit != nil {
		return unitEffect(unit[1])
	}
	effect := Effect{Cost: inventory.CostNone}
	for _, known := range effects {
		if known.paths.MatchString(name) {
			effect = known.Effect
			break
		}
	}
	names := func(text *string) bool { return text != nil && strings.Contains(*text, name) }
	for _, u := range c.Systemd.Units {
		if kind != directory && (names(u.Contents) || slices.ContainsFunc(u.Dropins, func(d types.Dropin) bool { return names(d.Contents) })) {
			reader := unitEffect(u.Name)
			effect = Effect{effect.Cost.Max(reader.Cost), slices.Concat(effect.Units, reader.Units)}
		}
	}
	return effect
}

// fetchedAtFirstBoot is true of a file that the agent cannot download.
func fetchedAtFirstBoot(file types.File) bool {
	return slices.ContainsFunc(append([]types.Resource{file.Contents}, file.Append...), func(r types.Resource) bool {
		return r.Source != nil && !isInline(r) && !isWeb(r)
	})
}

// partsOf returns a digest of all that a config says, for each cost that a change to it has.
func partsOf(c types.Config) map[inventory.Cost]string {
	hashes := map[inventory.Cost]hash.Hash{}
	add := func(cost inventory.Cost, value any) {
		// What a remote config says is not known here, and it may have a unit that reads any of the files.
		if len(c.Ignition.Config.Merge) > 0 {
			cost = cost.Max(inventory.CostReboot)
		}
		if hashes[cost] == nil {
			hashes[cost] = sha256.New()
		}
		_ = json.NewEncoder(hashes[cost]).Encode(value)
	}
	s := c.Storage
	addAll(s.Disks, func(d types.Disk) { add(inventory.CostReinstall, d) })
	addAll(s.Raid, func(r types.Raid) { add(inventory.CostReinstall, r) })
	addAll(s.Luks, func(l types.Luks) { add(inventory.CostReinstall, l) })
	addAll(s.Filesystems, func(f types.Filesystem) { add(inventory.CostReinstall, f) })
	addAll(s.Files, func(f types.File) {
		if fetchedAtFirstBoot(f) {
			add(inventory.CostReinstall, f)
		} else {
			add(effectOf(c, path.Clean(f.Path), regularFile).Cost, f)
		}
	})
	addAll(s.Directories, func(d types.Directory) { add(effectOf(c, d.Path, directory).Cost, d) })
	addAll(s.Links, func(l types.Link) { add(effectOf(c, l.Path, symlink).Cost, l) })
	addAll(c.Systemd.Units, func(u types.Unit) { add(unitEffect(u.Name).Cost, u) })
	addAll(c.Passwd.Users, func(u types.PasswdUser) { add(inventory.CostNone, u) })
	addAll(c.Passwd.Groups, func(g types.PasswdGroup) { add(inventory.CostNone, g) })
	addAll(c.Ignition.Config.Merge, func(r types.Resource) { add(inventory.CostReboot, r) })
	if k := c.KernelArguments; len(k.ShouldExist)+len(k.ShouldNotExist) > 0 {
		add(inventory.CostReboot, k)
	}
	parts := map[inventory.Cost]string{}
	for cost, digest := range hashes {
		parts[cost] = fmt.Sprintf("%.8x", digest.Sum(nil))
	}
	return parts
}

// addAll goes by the items' keys, so that moving one to another snippet is no change.
func addAll[T interface{ Key() string }](items []T, add func(T)) {
	for _, item := range slices.SortedFunc(slices.Values(items), func(a, b T) int { return strings.Compare(a.Key(), b.Key()) }) {
		add(item)
	}
}

// SnippetParts returns a digest of what a machine's snippets say, for each cost that a change to that part has.
func SnippetParts(rack *inventory.Rack, m inventory.Machine) map[inventory.Cost]string {
	snippets, err := snippetsOf(rack, m)
	if err != nil {
		return nil // They were stored by a release with fewer checks, and no machine can be given them.
	}
	return partsOf(snippets)
}
