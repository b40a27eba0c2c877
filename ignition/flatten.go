package ignition

import (
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/ignition/internal/butane"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// These bound the configs that other configs merge.
const (
	maxNesting     = 10
	maxMerged      = 100
	maxMergedBytes = 24 << 20
)

type flattener struct {
	*embedder
	merged int
	// size is that of all the merged configs so far.
	size yamldoc.Size
}

// flatten does what Ignition does with the configs that c replaces itself by or
// merges, so that a replacement can replace only its own snippet. Those that the
// embedder, which may be nil, cannot fetch are left to be merged later.
func (f *flattener) flatten(c types.Config, depth int) (types.Config, error) {
	children := c.Ignition.Config.Merge
	if replacement := c.Ignition.Config.Replace; replacement.Source != nil {
		c, children = types.Config{Ignition: c.Ignition}, []types.Resource{replacement}
	}
	c.Ignition.Config = types.IgnitionConfig{}
	f.merged += len(children)
	if depth > maxNesting || f.merged > maxMerged {
		return c, fmt.Errorf("configs may merge at most %d others, %d deep", maxMerged, maxNesting)
	}
	if err := f.trust(c.Ignition); err != nil {
		return c, err
	}
	for _, child := range children {
		remote := !isInline(child)
		if err := f.embed(&child, c.Ignition.Proxy); err != nil {
			return c, err
		}
		if !isInline(child) {
			c.Ignition.Config.Merge = append(c.Ignition.Config.Merge, child)
			continue
		}
		config, err := f.child(child, depth)
		if err == nil && remote {
			err = f.reservation.check(config)
		}
		if err != nil {
			return c, fmt.Errorf("a merged config: %w", err)
		}
		c = v3_4.Merge(c, config)
	}
	return c, nil
}

func (f *flattener) child(r types.Resource, depth int) (types.Config, error) {
	text, err := contentOf(r)
	if err != nil {
		return types.Config{}, err
	}
	f.size = f.size.Plus(yamldoc.SizeOfJSON(text))
	if excess := f.size.Excess(butane.Limit); excess != "" {
		return types.Config{}, fmt.Errorf("the configs that one snippet merges have %s together", excess)
	}
	if err := butane.CheckIgnition(text); err != nil {
		return types.Config{}, err
	}
	config, found, err := v3_4.ParseCompatibleVersion(text)
	if err != nil {
		return config, errors.Join(err, errors.New(strings.TrimSpace(firstEntries(found))))
	}
	return f.flatten(config, depth+1)
}
