package ignition

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// config builds an Ignition config of spec 3.4.0, the newest that every
// supported Flatcar reads. Errors wait until encode.
type config struct {
	types.Config
	err error
}

func newConfig() *config {
	return &config{Config: types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}}
}

func (c *config) fail(err error) { c.err = errors.Join(c.err, err) }

// replacing names a path that the image may ship too, which Ignition would
// otherwise refuse to write.
func replacing(path string) types.Node { return types.Node{Path: path, Overwrite: new(true)} }

func (c *config) file(path, text string) {
	c.resource(path, 0o644, inline(text))
}

func inline(text string) types.Resource {
	return types.Resource{Source: new("data:," + dataurl.EscapeString(text))}
}

func (c *config) resource(path string, mode int, contents types.Resource) {
	c.Storage.Files = append(c.Storage.Files, types.File{
		Node:          replacing(path),
		FileEmbedded1: types.FileEmbedded1{Mode: &mode, Contents: contents},
	})
}

func (c *config) link(path, target string) {
	c.Storage.Links = append(c.Storage.Links, types.Link{
		Node:          replacing(path),
		LinkEmbedded1: types.LinkEmbedded1{Target: &target},
	})
}

func (c *config) authorize(user string, keys []string) {
	// Ignition refuses a key that is listed twice.
	unique := collect.Map(collect.Unique(keys), func(key string) types.SSHAuthorizedKey { return types.SSHAuthorizedKey(key) })
	if len(unique) > 0 {
		c.Passwd.Users = append(c.Passwd.Users, types.PasswdUser{Name: user, SSHAuthorizedKeys: unique})
	}
}

// encode returns the config only if Ignition's own parser accepts it.
func (c *config) encode() ([]byte, error) {
	encoded, err := json.Marshal(c.Config)
	if err := errors.Join(c.err, err); err != nil {
		return nil, err
	}
	if _, report, err := v3_4.Parse(encoded); err != nil {
		return nil, errors.Join(fmt.Errorf("invalid Ignition config: %s", firstEntries(report)), err)
	}
	return encoded, nil
}
