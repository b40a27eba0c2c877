package inventory

import "strings"

// officialSysext leaves it to the release server to say which names exist, since each release has its own.
func (v *validator) officialSysext(path, name string, e Extension) {
	bare, prefixed := strings.CutPrefix(name, OfficialSysextPrefix)
	switch {
	case e != Extension{Official: true}:
		v.addf(path, "an official extension follows os.version; remove version, url and sha256")
	case prefixed:
		v.addf(path, "an official extension is listed without %q; name it %s", OfficialSysextPrefix, bare)
	case name == "containerd" || name == "docker":
		v.addf(path, "%s is part of Flatcar already; remove it here, or give a version to replace it with the bakery's", name)
	}
}
