package ignition

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/ignition/internal/butane"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// checker does each piece of work once, however many machines share it.
type checker struct {
	rack     *inventory.Rack
	problems inventory.Problems
	snippets map[citation]*listed
	done     map[string]bool
	budget   budget
}

// listed is a snippet, and the path of the field that first names it.
type listed struct {
	*snippet
	citation
	at string
	// concerns remembers, by name, whether a [bootRule] concerns the snippet.
	concerns map[string]bool
}

// CheckSnippets finds the faults in each snippet,
// and where one fights another, or what Pilotlight puts on a machine.
func CheckSnippets(rack *inventory.Rack) []inventory.Problem {
	c := checker{rack: rack, snippets: map[citation]*listed{}, done: map[string]bool{}}
	if tooLarge := c.loadAll(); tooLarge != nil {
		return append(c.problems, *tooLarge)
	}
	reservations := map[string]reservation{}
	for i, m := range rack.Machines {
		settings := rack.SettingsOf(m)
		var sound []*listed
		for _, ref := range citations(settings) {
			if s := c.snippets[ref]; s != nil {
				sound = append(sound, s)
			}
		}
		if len(sound) == 0 || c.problems.Full() {
			continue
		}
		// Machines that agree in these are given the same paths.
		kind := fmt.Sprint(settings.Proxy.HTTP+settings.Proxy.HTTPS != "", rack.DutiesOf(m),
			slices.Sorted(maps.Keys(settings.Sysexts)), slices.Sorted(maps.Keys(settings.Containerd.Registries)))
		t, known := reservations[kind]
		if !known {
			t = reservationOf(plannedNode(rack, m))
			reservations[kind] = t
		}
		t.diskNames = namesOf(m.Disk)
		c.checkEach(sound, kind, t)
		c.checkMerged(sound, i)
		c.checkBoot(sound, m, settings)
	}
	return c.problems
}

// firstCitations yields each of a rack's snippets once, with the path of the field that first names it.
func firstCitations(rack *inventory.Rack) iter.Seq2[string, citation] {
	return func(yield func(string, citation) bool) {
		seen := map[citation]bool{}
		for level, settings := range rack.Levels() {
			for i, ref := range citations(settings) {
				if !seen[ref] && !yield(yamldoc.Item(level+ref.field, i), ref) {
					return
				}
				seen[ref] = true
			}
		}
	}
}

// opened is a snippet's source, or why there is none.
type opened struct {
	source
	citation
	at  string
	err error
}

// loadAll stops at the snippet that takes the rack over its limits. Most such racks are refused before any snippet is translated.
func (c *checker) loadAll() (tooLarge *inventory.Problem) {
	var all []opened
	for at, ref := range firstCitations(c.rack) {
		from, err := open(c.rack, ref)
		if strings.TrimSpace(string(ref.Snippet)) == "" {
			err = errors.New("must be a file's path, or a config's text")
		}
		all, c.budget.size = append(all, opened{from, ref, at, err}), c.budget.size.Plus(from.size)
		if err := c.budget.check(); err != nil {
			return &inventory.Problem{Path: at, Message: err.Error()}
		}
	}
	decodeSmall(all)
	for _, o := range all {
		c.load(o)
		if err := c.budget.check(); err != nil {
			return &inventory.Problem{Path: o.at, Message: err.Error()}
		}
	}
	return nil
}

// decodeSmall uses every core. Large snippets are left to take turns, so that their memory does not add up.
func decodeSmall(all []opened) {
	small := yamldoc.Size{Values: 1000, Bytes: 64 << 10}
	var workers sync.WaitGroup
	for share := range slices.Chunk(all, len(all)/runtime.GOMAXPROCS(0)+1) {
		workers.Go(func() {
			for _, o := range share {
				if o.err == nil && o.size.Excess(small) == "" {
					o.decode()
				}
			}
		})
	}
	workers.Wait()
}

func (c *checker) load(o opened) {
	if c.problems.Full() {
		return
	}
	if o.err != nil {
		c.problems.Addf(o.at, "%v", o.err)
		return
	}
	s := o.load()
	c.budget.addUnpacked(s)
	entry := &listed{s, o.citation, o.at, map[string]bool{}}
	if c.report(entry, s.problems); !s.broken() {
		c.snippets[o.citation] = entry
	}
}

// report places a snippet's problems in its own file or, if it is inline, in the rack's.
func (c *checker) report(s *listed, problems inventory.Problems) {
	for _, p := range problems {
		// Warnings leave room for errors, so that they never hide one.
		if c.problems.Full() || p.Warning && len(c.problems) >= yamldoc.MaxErrors {
			continue
		}
		if s.Inline() {
			p.Path = strings.TrimSuffix(s.at+"."+p.Path, ".")
		} else {
			p.File = path.Clean(strings.TrimSpace(string(s.Snippet)))
		}
		c.problems = append(c.problems, p)
	}
}

// first reports whether that work is still to do, and notes it as done.
func (c *checker) first(work ...string) bool {
	key := strings.Join(work, " ")
	defer func() { c.done[key] = true }()
	return !c.done[key]
}

// checkEach finds where each snippet, by itself, conflicts with what is reserved on a kind of machine.
func (c *checker) checkEach(snippets []*listed, kind string, t reservation) {
	for _, s := range snippets {
		work := []string{"apart", s.at, kind}
		if namesDevices(s.Storage) {
			work = append(work, t.diskNames...)
		}
		if c.first(work...) {
			c.reportPaths(s, t.clashes(s.Config))
		}
	}
}

// reportPaths is report for problems that have only a path in the snippet's Ignition.
func (c *checker) reportPaths(s *listed, problems inventory.Problems) {
	for i := range problems {
		p := &problems[i]
		p.Line = s.lineOf(p.Path)
		if s.field == "butane" {
			p.Path = butane.SnakeCase(p.Path)
		}
	}
	c.report(s, problems)
}

// checkMerged finds what is wrong only once the i-th machine's snippets are merged.
func (c *checker) checkMerged(snippets []*listed, i int) {
	work := append([]string{"together"}, collect.Map(snippets, func(s *listed) string { return s.at })...)
	if len(snippets) < 2 || !c.first(work...) || !mayConflict(snippets) {
		return
	}
	merged := newConfig().Config
	for _, s := range snippets {
		merged = v3_4.Merge(merged, s.Config)
	}
	// The contents are sound, and may be large.
	merged.Storage.Files = slices.Clone(merged.Storage.Files)
	for i := range merged.Storage.Files {
		merged.Storage.Files[i].Contents, merged.Storage.Files[i].Append = inline(""), nil
	}
	err := butane.CheckEntries(merged)
	if err == nil {
		_, err = (&config{Config: merged}).encode()
	}
	if err != nil {
		oneLine := strings.Join(strings.Fields(err.Error()), " ")
		c.problems.Addf(inventory.MachinePath(i), "the snippets conflict once they are merged: %s", oneLine)
	}
}

// mayConflict spares the usual case, of files and units that have nothing to do
// with each other, the cost of Ignition's validator.
func mayConflict(snippets []*listed) bool {
	paths := collect.Flat(snippets, func(s *listed) []string { return pathsOf(s.Config) })
	slices.Sort(paths)
	for i := 1; i < len(paths); i++ {
		if strings.HasPrefix(paths[i], paths[i-1]) {
			return true
		}
	}
	return collect.Count(snippets, func(s *listed) bool { return namesDevices(s.Storage) }) > 1
}

func namesDevices(s types.Storage) bool {
	return len(s.Disks)+len(s.Filesystems)+len(s.Luks)+len(s.Raid) > 0
}

// pathsOf lists all that a config writes, each with a final slash.
func pathsOf(c types.Config) (paths []string) {
	eachNode(c, func(_ string, node types.Node, _ entryKind) { paths = append(paths, node.Path+"/") })
	for _, u := range c.Systemd.Units {
		paths = append(paths, unitDir+u.Name+"/", unitDir+u.Name+".d/")
	}
	return paths
}

// plannedNode has as much as is known before the machine has booted.
func plannedNode(rack *inventory.Rack, m inventory.Machine) Node {
	n := Node{Rack: rack, Machine: m}
	for name, extension := range collect.InOrder(rack.SysextsOf(m)) {
		n.Sysexts = append(n.Sysexts, inventory.Sysext{Extension: name, Official: extension.Official})
	}
	return n
}
