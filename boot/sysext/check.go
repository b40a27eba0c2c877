package sysext

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Host is the system that is to merge an image.
type Host struct {
	Arch inventory.Arch
	// Version is Flatcar's. While it is "current", any version passes.
	Version string
}

// builtIn is an extension that comes with Flatcar, and is on unless it is turned off.
type builtIn struct {
	name string
	// service and daemon are what an image needs to take its place.
	service, daemon string
	// tools are its other programs.
	tools []string
}

const builtInSuffix = "-flatcar"

var builtIns = []builtIn{
	{"containerd" + builtInSuffix, "containerd", "containerd", []string{"ctr", "containerd-shim-runc-v2", "runc"}},
	{"docker" + builtInSuffix, "docker", "dockerd", []string{"docker"}},
}

// Check says why the image would not work on host under that name. If it
// would, replaces names the built-in extensions that must be turned off for it.
func (image Image) Check(name string, host Host) (replaces []string, err error) {
	release, err := image.releaseFor(name)
	if err != nil {
		return nil, err
	}
	if err := release.match(host); err != nil {
		return nil, err
	}
	if image.has("usr/lib/os-release") {
		return nil, errors.New("it ships /usr/lib/os-release, for which systemd refuses it; rebuild it without that file")
	}
	// systemd mounts nothing over a directory that is empty in every image.
	if i := slices.IndexFunc(image.Paths, func(name string) bool { return path.Dir(name) == "opt" }); i >= 0 {
		return nil, fmt.Errorf("it ships /%.64s, which makes /opt read-only and so stops the kubelet and the agent's updates; "+
			"rebuild it with its files under /usr", image.Paths[i])
	}
	return image.replaces(name)
}

func (image Image) releaseFor(name string) (Release, error) {
	if release, found := image.Releases[name]; found {
		return release, nil
	}
	if image.AnyName != "" {
		return image.Releases[image.AnyName], nil
	}
	if len(image.Releases) == 0 {
		return Release{}, fmt.Errorf("it has no /%s/%s%s; rebuild it with that file", releaseDir, releasePrefix, name)
	}
	declared := slices.Sorted(maps.Keys(image.Releases))
	return Release{}, fmt.Errorf("it declares the name %.64s, not %s; use that name as its key under sysexts", declared[0], name)
}

// replaces goes by systemd's order: it stacks the images by name, and the last one's file wins.
func (image Image) replaces(name string) (replaced []string, err error) {
	for _, b := range builtIns {
		programs := append([]string{b.daemon}, b.tools...)
		hidden := slices.IndexFunc(programs, func(program string) bool { return image.has("usr/bin/" + program) })
		if name > b.name || hidden < 0 {
			continue
		}
		if !image.has("usr/bin/"+b.daemon) || !image.has(unitDir+"/"+b.service+".service") {
			return nil, fmt.Errorf("%s would hide its /usr/bin/%s; "+
				"rebuild it under a name that sorts after %[1]s, or with both %[3]s and %[4]s.service to replace that extension",
				b.name, programs[hidden], b.daemon, b.service)
		}
		replaced = append(replaced, b.name)
	}
	return replaced, nil
}

// ReplacesByName guesses the result of [Image.Check] for an image that has not been read.
func ReplacesByName(name string) []string {
	if slices.ContainsFunc(builtIns, func(b builtIn) bool { return b.service == name }) {
		return []string{name + builtInSuffix}
	}
	return nil
}

// CheckOnNode makes the check that the appliance could not, of the image at raw. It does nothing for any other.
func CheckOnNode(ctx context.Context, run protocol.Runner, s inventory.Sysext, raw string) error {
	if s.CheckFor == "" {
		return nil
	}
	image, err := Dissect(ctx, run, raw)
	if err != nil {
		return fmt.Errorf("systemd cannot read the sysext %s; "+
			"check that it is an uncompressed image, and that its key is the name that it declares: %w", s.Extension, err)
	}
	replaces, err := image.Check(s.ImageName(), Host{inventory.Arch(runtime.GOARCH), s.CheckFor})
	if err == nil && !slices.Equal(replaces, s.Replaces) {
		err = fmt.Errorf("its name does not tell whether it replaces %s; rebuild it as squashfs, which the appliance can read",
			strings.Join(slices.Concat(replaces, s.Replaces), " or "))
	}
	if err != nil {
		return fmt.Errorf("the sysext %s cannot work: %w", s.Extension, err)
	}
	return nil
}
