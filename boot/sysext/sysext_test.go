package sysext

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestRunningNamesWhatAnUpdateMustCarryOrWouldLose(t *testing.T) {
	const bound = "ID=flatcar\nVERSION_ID=4593.2.5\n"
	root := fstest.MapFS{}
	for name, text := range map[string]string{
		"etc/flatcar/enabled-sysext.conf": "# storage\nzfs # and more\n\n-python\npodman incus\nzfs",
		defaultsPath:                      "python\noverlaybd\n",
	} {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	for name, text := range map[string]string{
		"flatcar-zfs": bound, "containerd-flatcar": bound, "oem-qemu": bound, "driver": bound, "flatcar-python": bound,
		"kubernetes": "ID=_any\n", "tools": bound + "SYSEXT_LEVEL=1.0\n",
	} {
		root[releaseDir+"/"+releasePrefix+name] = &fstest.MapFile{Data: []byte(text)}
	}
	want := inventory.RunningSysexts{
		Official: []string{"incus", "overlaybd", "podman", "zfs"}, VersionBound: []string{"driver", "flatcar-python"},
	}
	if diff := cmp.Diff(want, Running(root)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(inventory.RunningSysexts{}, Running(fstest.MapFS{})); diff != "" {
		t.Error(diff)
	}
}

func TestANodeChecksWhatTheApplianceCouldNotRead(t *testing.T) {
	const plain = "opt\nusr\nusr/bin\nusr/lib\nusr/lib/extension-release.d\nusr/lib/extension-release.d/extension-release.alpha\n"
	for _, tc := range []struct{ listing, release, want string }{
		{plain, "ID=_any", ""},
		{plain + "opt/kata\nopt/kata/bin\n", "ID=_any", "ships /opt/kata"},
		{plain, "ID=flatcar\nVERSION_ID=4459.2.0", "built for Flatcar 4459.2.0"},
		{plain + "usr/bin/containerd\nusr/lib/systemd/system/containerd.service\n", "ID=_any", "replaces containerd-flatcar"},
		{"", "", "uncompressed image"},
	} {
		dissect := func(_ context.Context, _ string, args ...string) ([]byte, error) {
			switch {
			case tc.listing == "":
				return nil, errors.New("no suitable file system")
			case slices.Contains(args, "--list"):
				return []byte(tc.listing), nil
			}
			return []byte(tc.release), nil
		}
		err := CheckOnNode(t.Context(), dissect, inventory.Sysext{Extension: "alpha", CheckFor: "4593.2.5"}, "alpha.raw")
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}
