package rackfile

import (
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// officialSysext leaves it to the release server to say which names exist, since each release has its own.
func (v *validator) officialSysext(path, name string, e inventory.Extension) {
	bare, prefixed := strings.CutPrefix(name, inventory.OfficialSysextPrefix)
	switch {
	case e != inventory.Extension{Official: true}:
		v.Addf(path, "an official extension follows os.version; remove version, url and sha256")
	case prefixed:
		v.Addf(path, "an official extension is listed without %q; name it %s", inventory.OfficialSysextPrefix, bare)
	case name == "containerd" || name == "docker":
		v.Addf(path, "%s is part of Flatcar already; remove it here, or give a version to replace it with the bakery's", name)
	}
}
