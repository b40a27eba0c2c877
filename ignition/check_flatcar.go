package ignition

import (
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// A bootRule finds what Ignition's validator accepts, and the machine then fails on.
// Unlike a clash it does not keep a stored rack's config from being rendered.
type bootRule struct {
	name string
	// concerns picks the snippets that matter, since merging all of each machine's would be slow.
	concerns func(types.Config) bool
	// faults has Ignition's paths in own. One snippet may make up for another, so it gets all of them merged too.
	faults func(own, all types.Config) inventory.Problems
}

// checkBoot checks a machine's snippets against Flatcar, and against its kubelet.
func (c *checker) checkBoot(snippets []*listed, m inventory.Machine, settings inventory.Settings) {
	root := rootOf(c.rack.OS)
	c.checkRule(bootRule{"root", root.touchedBy, root.faults}, snippets)
	c.checkRule(bootRule{"accounts", namesAccounts, accountFaults}, snippets)
	if refusesSwap(c.rack, m, settings) {
		c.checkRule(bootRule{"swap", concernsSwap, swapFaults}, snippets)
	}
}

func (c *checker) checkRule(rule bootRule, snippets []*listed) {
	var concerned []*listed
	work := []string{rule.name}
	for _, s := range snippets {
		if _, known := s.concerns[rule.name]; !known {
			s.concerns[rule.name] = rule.concerns(s.Config)
		}
		if s.concerns[rule.name] {
			concerned, work = append(concerned, s), append(work, s.at)
		}
	}
	if len(concerned) == 0 || !c.first(work...) {
		return
	}
	all := concerned[0].Config
	for _, s := range concerned[1:] {
		all = v3_4.Merge(all, s.Config)
	}
	for _, s := range concerned {
		c.reportPaths(s, rule.faults(s.Config, all))
	}
}
