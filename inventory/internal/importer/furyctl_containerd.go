package importer

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// registries returns the nodes' containerd section, and the mirrors that the appliance can use too.
func (f *furyctl) registries(in furyContainerd, path string) (containerd, upstreams *node) {
	for field := range reflect.TypeFor[furyContainerdTuning]().Fields() {
		f.dropIfPresent(path+"."+field.Tag.Get("json"), noPlace)
	}
	var registries, open []*node
	seen := map[string]int{}
	for i, config := range in.RegistryConfigs {
		at := yamldoc.Item(path+".registryConfigs", i)
		name := f.registryName(config.Registry, at+".registry")
		if name == "" {
			continue
		}
		if line, again := seen[name]; again {
			f.dropf(f.at(at), "the entry on line %d is for the same registry, and is kept", line)
			continue
		}
		seen[name] = f.at(at).Line

		mirrors := f.mirrors(config.MirrorEndpoint, at+".mirrorEndpoint")
		username, password := f.login(config, at)
		var insecure *node
		if config.InsecureSkipVerify {
			insecure = literal("true", f.at(at+".insecureSkipVerify"))
		}
		fields := mapping(list(mirrors...).as("mirrors"), username.as("username"), password.as("password"), insecure.as("insecure"))
		registries = append(registries, fields.as(name).from(f.at(at+".registry")))

		// An upstream has no login and no TLS setting.
		if len(mirrors) > 0 && mirrors[0].text == config.MirrorEndpoint[0] && username == nil && password == nil && insecure == nil {
			open = append(open, mirrors[0].as(name))
		}
	}
	return mapping(mapping(registries...).as("registries")), mapping(mapping(open...).as("registries"))
}

var (
	userInfo = regexp.MustCompile(`^(\w+://)?.*@`)
	scheme   = regexp.MustCompile(`^\w+://`)
)

// registryName keeps the host and the port, which are what containerd goes by.
func (f *furyctl) registryName(text, path string) string {
	if text == "" {
		f.dropf(f.at(path), "the entry names no registry")
	}
	if f.word(text, path) == nil {
		return ""
	}
	name, _, _ := strings.Cut(scheme.ReplaceAllString(userInfo.ReplaceAllString(text, ""), ""), "/")
	if name != text {
		f.dropf(f.at(path), "only the registry's host and port are imported")
	}
	return name
}

// mirrors leaves out a login in a URL, which a rack file refuses there.
func (f *furyctl) mirrors(urls []string, path string) []*node {
	mirrors := f.words(urls, path)
	for _, mirror := range mirrors {
		if userInfo.MatchString(mirror.text) {
			f.dropf(mirror.at, "the user name and password in this URL are not imported")
			mirror.text = userInfo.ReplaceAllString(mirror.text, "$1")
			mirror.todo = "the source has a user name and password for this, which are left out"
		}
	}
	return mirrors
}

// login copies no password, since a rack file is printed and shared. No note may quote one.
func (f *furyctl) login(in furyRegistry, path string) (username, password *node) {
	username, password = f.word(in.Username, path+".username"), f.word(in.Password, path+".password")
	switch source := cmp.Or(outside(in.Password), outside(in.Username)); {
	case username != nil && password != nil:
		return username.check("add passwordEnv or passwordFile; the source's password is left out"), nil
	case source != "":
		return nil, blank(fmt.Sprintf("add the username and the password; furyctl used %q", source))
	case username != nil || password != nil:
		f.dropf(f.at(path), "a login needs both a username and a password")
	}
	return nil, nil
}
