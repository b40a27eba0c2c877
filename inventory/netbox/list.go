package netbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// pageSize is NetBox's default for MAX_PAGE_SIZE. A server with a lower one sends shorter pages.
const pageSize = 1000

// object is what every kind has.
type object struct {
	ID int `json:"id"`
}

func (o object) id() int { return o.ID }

type identified interface{ id() int }

var errChanged = errors.New("the list changed while it was being read; try again")

// list returns all that a filter matches, by ID. It fails if there are more than limit.
func list[T identified](ctx context.Context, c *client, path string, filter url.Values, limit int) ([]T, error) {
	all, err := readPages[T](ctx, c, path, filter, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", c.api.JoinPath(path), c.redact(err.Error()))
	}
	return slices.SortedFunc(maps.Values(all), func(a, b T) int { return cmp.Compare(a.id(), b.id()) }), nil
}

// readPages asks for the cursor of NetBox 4.6, which an edit between two pages cannot shift. An older
// NetBox ignores "start", and shows that by giving a count. Of "next" it matters only whether there
// is one: behind a proxy it often names the wrong scheme, host or port.
func readPages[T identified](ctx context.Context, c *client, path string, filter url.Values, limit int) (map[int]T, error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}, "start": {"0"}, "fields": {fieldsOf[T]()}}
	maps.Copy(query, filter)
	all, count, lastID := map[int]T{}, 0, 0
	for {
		body, err := c.get(ctx, path, query)
		if err != nil {
			return nil, err
		}
		var page struct {
			Count   *int              `json:"count"`
			Next    string            `json:"next"`
			Results []json.RawMessage `json:"results"`
		}
		if json.Unmarshal(body, &page) != nil || page.Results == nil {
			return nil, errors.New("the answer is not one of NetBox's lists; " + notTheAPI)
		}
		if page.Count != nil {
			if len(all) > 0 && *page.Count != count {
				return nil, errChanged
			}
			count = *page.Count
		}
		if max(count, len(all)+len(page.Results)) > limit {
			return nil, fmt.Errorf("more than %d objects match; choose fewer devices with --site, --rack or --tag", limit)
		}
		for _, raw := range page.Results {
			var item T
			if err := json.Unmarshal(raw, &item); err != nil {
				return nil, fmt.Errorf("an object is not as NetBox's API describes it: %w", err)
			}
			lastID = item.id()
			if _, seen := all[lastID]; seen {
				return nil, errChanged
			}
			all[lastID] = item
		}

		switch {
		case page.Next == "" && len(all) >= count:
			return all, nil
		case page.Next == "" || len(page.Results) == 0:
			return nil, errChanged
		case page.Count == nil:
			query.Set("start", strconv.Itoa(lastID+1))
		default:
			query.Del("start")
			query.Set("offset", strconv.Itoa(len(all)))
		}
	}
}

// fieldsOf lists the JSON fields of a struct. From 4.0 NetBox sends no others, and so need not trace every cable.
func fieldsOf[T any]() string {
	var names []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if !field.Anonymous {
			names = append(names, field.Tag.Get("json"))
		}
	}
	return strings.Join(names, ",")
}
