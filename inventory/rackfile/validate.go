package rackfile

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"golang.org/x/crypto/ssh"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

var (
	threePart      = regexp.MustCompile(`^\d+\.\d+\.\d+$`)
	pgpFingerprint = regexp.MustCompile(`^[0-9A-F]{40}$`)
)

// oldestFlatcar is the LTS release that first read Ignition 3.4.0.
const oldestFlatcar = 4081

// validator gathers every problem of a rack in one pass.
type validator struct {
	inventory.Problems
	rack *inventory.Rack
	// unread has the paths of fields that are empty because they could not be read.
	unread map[string]bool
	// addressOwners names the field that first claimed each address.
	addressOwners map[netip.Addr]string
	macOwners     map[inventory.MAC]string
	// hostnames names the machine that has each.
	hostnames map[string]string
	// partlyRead has the paths of unread fields, and of all above them.
	partlyRead map[string]bool
	// groupNames is sorted, and groupHints has the advice for each name that is not among them.
	groupNames []string
	groupHints map[string]string
	// current is the index of the machine being checked, and repeats has what may be found with the next one too.
	current int
	repeats map[string]*repeat
}

// validateRack returns every problem of a decoded rack, other than in the fields that could not be read.
func validateRack(r *inventory.Rack, unread map[string]bool) inventory.Problems {
	v := validator{
		rack: r, unread: unread, partlyRead: map[string]bool{},
		addressOwners: map[netip.Addr]string{}, macOwners: map[inventory.MAC]string{}, hostnames: map[string]string{},
		groupNames: slices.Sorted(maps.Keys(r.Groups)), groupHints: map[string]string{}, current: noMachine, repeats: map[string]*repeat{},
	}
	for path := range unread {
		yamldoc.AddWithParents(v.partlyRead, path)
	}
	oneOf(&v, "apiVersion", r.APIVersion, "pilotlight/v1")
	oneOf(&v, "kind", r.Kind, "Rack")
	v.name("name", r.Name)
	v.network()
	oneOf(&v, "os.channel", r.OS.Channel, "stable", "beta", "alpha", "lts")
	if r.OS.Version != inventory.CurrentVersion && v.version("os.version", r.OS.Version, "4593.2.5") && r.OS.Major() < oldestFlatcar {
		v.Addf("os.version", "%s is too old; use %d or later", r.OS.Version, oldestFlatcar)
	}
	oneOf(&v, "enrolment", r.Enrolment, inventory.EnrolVerify, inventory.EnrolTrustNetwork)
	v.discovery()
	v.upstreams()
	v.images()
	v.charts()
	for _, name := range v.groupNames {
		v.name("groups."+name, name)
	}
	for at, settings := range r.Levels() {
		if v.Full() {
			return v.Problems
		}
		v.settings(at, settings)
	}
	for at, shared := range r.SharedLevels() {
		v.shared(at, shared)
	}
	v.files()
	v.machines()
	v.countRepeats()
	v.identities()
	v.kubernetes()
	v.upkeep()
	return v.Problems
}

func oneOf[T ~string](v *validator, path string, got T, allowed ...T) {
	if slices.Contains(allowed, got) {
		return
	}
	quoted := collect.Map(allowed, func(word T) string { return fmt.Sprintf("%q", word) })
	if choices := strings.Join(quoted, " or "); got == "" {
		v.Addf(path, "is required; use %s", choices)
	} else {
		v.Addf(path, "%q is not supported; use %s", got, choices)
	}
}

func optionalOneOf[T ~string](v *validator, path string, got T, allowed ...T) {
	if got != "" {
		oneOf(v, path, got, allowed...)
	}
}

func (v *validator) name(path, name string) {
	switch {
	case name == "":
		v.Addf(path, "is required")
	case !inventory.IsLabel(name):
		v.Addf(path, "%q must be a host name without dots: at most 63 lower-case letters, digits and inner hyphens", name)
	}
}

func (v *validator) version(path, version, example string) bool {
	switch {
	case version == "":
		v.Addf(path, "is required; use a release such as %s", example)
	case !threePart.MatchString(version):
		v.Addf(path, "%q must be an exact release such as %s", version, example)
	default:
		return true
	}
	return false
}

func (v *validator) sshKeys(list string, keys []string) {
	for i, key := range keys {
		path := yamldoc.Item(list, i)
		if strings.Contains(key, "PRIVATE KEY") {
			v.Addf(path, "is a private key; use the line from the .pub file")
		} else if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key)); err != nil || strings.ContainsAny(key, "\r\n") {
			v.Addf(path, "is not one SSH public key; use the whole line from a .pub file")
		}
	}
}

func (v *validator) upstreams() {
	u := v.rack.Upstreams
	v.optionalURL("upstreams.flatcar", u.Flatcar)
	v.optionalURL("upstreams.flatcarUpdates", u.FlatcarUpdates)
	v.optionalURL("upstreams.flatcarKey", u.FlatcarKey)
	v.optionalURL("upstreams.sysexts", u.Sysexts)
	v.optionalURL("upstreams.ipxe", u.IPXE)
	if u.FlatcarFingerprint != "" && !pgpFingerprint.MatchString(u.FlatcarFingerprint) {
		v.Addf("upstreams.flatcarFingerprint", "must be the 40 hex digits of an OpenPGP primary key's fingerprint")
	}
	for i, allowed := range u.PullThrough {
		if _, err := reference.ParseNamed(strings.TrimSuffix(allowed, "/") + "/any/image"); err != nil {
			v.Addf(yamldoc.Item("upstreams.pullThrough", i), "%q must be a registry or a path in one, such as docker.io or ghcr.io/example", allowed)
		}
	}
	for name, mirror := range collect.InOrder(u.Registries) {
		v.registryName("upstreams.registries."+name, name)
		v.optionalURL("upstreams.registries."+name, mirror)
	}
}

func (v *validator) optionalURL(path, text string) {
	if text == "" {
		return
	}
	switch u, err := url.Parse(text); {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		v.Addf(path, "must be a URL that starts with https:// or http://")
	case u.User != nil:
		v.Addf(path, "must not hold a user name or password, since URLs appear in logs and on the status page")
	default:
		v.port(path, u)
	}
}

func (v *validator) port(path string, u *url.URL) {
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		v.Addf(path, "has the port %s; use one between 1 and 65535", u.Port())
	}
}

func (v *validator) files() {
	size := 0
	for name, file := range collect.InOrder(v.rack.Files) {
		size += len(file.Text) + len(file.Base64)
		if clean := path.Clean(name); clean != strings.TrimSuffix(name, "/") {
			v.Addf("files."+name, "must be spelled %s", clean)
		} else if file.Text != "" && len(file.Base64) > 0 {
			v.Addf("files."+name, "takes text or base64, not both")
		}
	}
	if size > inventory.MaxFileBytes || len(v.rack.Files) > inventory.MaxFiles {
		v.Addf("files", "may hold at most %d files, of %d MiB together", inventory.MaxFiles, inventory.MaxFileBytes>>20)
	}
}

// maxImageBytes is above the longest name, tag and digest together.
const maxImageBytes = 1 << 10

func (v *validator) images() {
	for i, image := range v.rack.Images {
		if len(image) > maxImageBytes {
			v.Addf(yamldoc.Item("images", i), "is longer than an image's name can be")
		} else if _, err := reference.ParseDockerRef(image); err != nil {
			v.Addf(yamldoc.Item("images", i), "%q is not an image name such as docker.io/library/busybox:1.37: %v", image, err)
		}
	}
}
