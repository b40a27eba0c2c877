package netbox

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Selection chooses the devices that are in any of Sites, in any of Racks, and have all of Tags.
type Selection struct {
	// Sites and Tags are slugs or names. Racks are names, or IDs written as "id:12".
	Sites, Racks, Tags []string
}

// named is a site, a role or a tag.
type named struct {
	object
	Slug string `json:"slug"`
}

type rack struct {
	object
	Site named `json:"site"`
}

// filter looks each name up first, so that one that is unknown or ambiguous is an error.
// An empty name must be one too: NetBox would ignore it, and match everything.
func (s Selection) filter(ctx context.Context, c *client) (url.Values, error) {
	if len(s.Sites)+len(s.Racks)+len(s.Tags) == 0 {
		return nil, errors.New("choose NetBox's devices with --site, --rack or --tag")
	}
	filter := url.Values{}
	for _, name := range s.Sites {
		site, err := findNamed(ctx, c, "site", "dcim/sites/", name)
		if err != nil {
			return nil, err
		}
		filter.Add("site_id", strconv.Itoa(site.ID))
	}
	for _, name := range s.Racks {
		found, err := findRack(ctx, c, name, filter["site_id"])
		if err != nil {
			return nil, err
		}
		filter.Add("rack_id", strconv.Itoa(found.ID))
	}
	for _, name := range s.Tags {
		tag, err := findNamed(ctx, c, "tag", "extras/tags/", name)
		if err != nil {
			return nil, err
		}
		filter.Add("tag", tag.Slug)
	}
	return filter, nil
}

func findNamed(ctx context.Context, c *client, kind, path, name string) (named, error) {
	if strings.TrimSpace(name) == "" {
		return named{}, fmt.Errorf("--%s is empty", kind)
	}
	for _, field := range []string{"slug", "name__ie"} {
		found, err := list[named](ctx, c, path, url.Values{field: {name}}, maxObjects)
		switch {
		case err != nil:
			return named{}, err
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			return named{}, fmt.Errorf("NetBox has %d %ss called %q; give the slug of one", len(found), kind, name)
		}
	}
	return named{}, fmt.Errorf("NetBox has no %s with the slug or name %q that this token may view", kind, name)
}

func findRack(ctx context.Context, c *client, name string, siteIDs []string) (rack, error) {
	if strings.TrimSpace(name) == "" {
		return rack{}, errors.New("--rack is empty")
	}
	filter := url.Values{"name__ie": {name}, "site_id": siteIDs}
	if id, ok := strings.CutPrefix(name, "id:"); ok && id != "" {
		filter = url.Values{"id": {id}, "site_id": siteIDs}
	}
	found, err := list[rack](ctx, c, "dcim/racks/", filter, maxObjects)
	switch {
	case err != nil:
		return rack{}, err
	case len(found) == 0 && len(siteIDs) > 0:
		return rack{}, fmt.Errorf("NetBox has no rack %q at that site that this token may view", name)
	case len(found) == 0:
		return rack{}, fmt.Errorf("NetBox has no rack %q that this token may view", name)
	case len(found) > 1:
		choices := collect.Map(found, func(r rack) string { return fmt.Sprintf("id:%d at %.100q", r.ID, r.Site.Slug) })
		return rack{}, fmt.Errorf("NetBox has %d racks called %q; add --site, or give --rack an ID such as %s",
			len(found), name, strings.Join(choices[:min(len(choices), 10)], ", "))
	}
	return found[0], nil
}
