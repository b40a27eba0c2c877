package ignition

import (
	"slices"
	"testing"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestOfficialSysextsAreAddedToASnippetsList(t *testing.T) {
	for want, snippets := range map[string][]inventory.Snippet{
		"\nzfs\n": nil,
		"podman\nzfs\n": {"variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/flatcar/enabled-sysext.conf, contents: {inline: " +
			"podman}}]}\n"},
	} {
		n := exampleNode(t, 1)
		n.Rack.Butane, n.Sysexts = snippets, []inventory.Sysext{{Extension: "zfs", Official: true}}
		config := parser(t)(Disk(n))
		if got := config.files[inventory.EnabledSysextsPath] + appendedTo(t, config, inventory.EnabledSysextsPath); got != want {
			t.Errorf("the list is %q, want %q", got, want)
		}
		// Flatcar links the image of whichever release boots.
		if i := slices.IndexFunc(config.Storage.Links, func(link types.Link) bool { return *link.Target != "/dev/null" }); i >= 0 {
			t.Errorf("got the link %s", config.Storage.Links[i].Path)
		}
	}
}

func appendedTo(t *testing.T, config parsed, path string) (text string) {
	for _, file := range config.Storage.Files {
		for _, part := range file.Append {
			inline, err := dataurl.DecodeString(*part.Source)
			if err != nil {
				t.Fatal(err)
			}
			if file.Path == path {
				text += string(inline.Data)
			}
		}
	}
	return text
}

func TestAReplacedBuiltInSysextIsTurnedOff(t *testing.T) {
	const byHand = "variant: flatcar\nversion: 1.1.0\nstorage: {links: [{path: /etc/extensions/containerd-flatcar.raw, target: /dev/null}]}\n"
	for _, snippets := range [][]inventory.Snippet{nil, {byHand}} {
		n := exampleNode(t, 1)
		n.Rack.Butane = snippets
		n.Sysexts = []inventory.Sysext{
			{Extension: "containerd", Replaces: []string{"containerd-flatcar"}},
			{Extension: "docker", Replaces: []string{"docker-flatcar"}},
			{Extension: "kubernetes"},
		}
		var off []string
		for _, link := range parser(t)(Disk(n)).Storage.Links {
			if *link.Target == "/dev/null" && util.IsTrue(link.Overwrite) {
				off = append(off, link.Path)
			}
		}
		if slices.Sort(off); !slices.Equal(off, []string{"/etc/extensions/containerd-flatcar.raw", dockerSysextPath}) {
			t.Errorf("turned off: %v", off)
		}
	}
}
