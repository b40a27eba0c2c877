package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const maxLogPages = 200

// hardwareLogs are the names of the logs that hold hardware events, and not logins or jobs, best last:
// OpenBMC's, Dell's and others', Lenovo's two, and HPE's.
var hardwareLogs = []string{"eventlog", "sel", "standardlog", "platformlog", "iml"}

func logRank(service link) int {
	return slices.Index(hardwareLogs, strings.ToLower(path.Base(service.Path)))
}

type logEntry struct {
	link
	Created, Severity, Message, MessageID, EntryCode string
	Resolved                                         bool
}

type logPage struct {
	Members []logEntry
	Count   int    `json:"Members@odata.count"`
	Next    string `json:"Members@odata.nextLink"`
}

func (r *redfishSystem) events(context.Context) ([]inventory.HardwareEvent, error) {
	log, err := r.findLog()
	if err != nil {
		return nil, err
	}
	entries, err := r.endOfLog(log)
	if err != nil {
		return nil, err
	}
	// A collection may hold only links.
	for i, entry := range slices.Backward(entries) {
		if entry != (logEntry{link: entry.link}) {
			continue
		}
		if i < len(entries)-shownEvents {
			entries = entries[i+1:]
			break
		}
		if entries[i], err = get[logEntry](r, entry.Path); err != nil {
			entries = entries[i+1:]
			break
		}
	}
	return collect.Map(entries, logEntry.event), err
}

// findLog returns the path of the hardware log's entries. The log is the System's, or else its Manager's.
func (r *redfishSystem) findLog() (string, error) {
	log, err := r.logOf(r.system)
	if managers := r.system.Links.ManagedBy; log == "" && len(managers) > 0 {
		manager, managerErr := r.resource(managers[0].Path)
		if managerErr == nil {
			log, managerErr = r.logOf(manager)
		}
		err = cmp.Or(err, managerErr)
	}
	if log == "" {
		return "", cmp.Or(err, errors.New("it links to no log of hardware events"))
	}
	return log, nil
}

func (r *redfishSystem) logOf(owner resource) (string, error) {
	if owner.LogServices.Path == "" {
		return "", nil
	}
	services, err := get[struct{ Members []link }](r, owner.LogServices.Path)
	slices.SortStableFunc(services.Members, func(a, b link) int { return logRank(b) - logRank(a) })
	for _, member := range services.Members {
		service, serviceErr := get[struct {
			LogEntryType string
			Entries      link
		}](r, member.Path)
		if service.Entries.Path != "" && (logRank(member) >= 0 || service.LogEntryType == "SEL") {
			return service.Entries.Path, nil
		}
		err = cmp.Or(err, serviceErr)
	}
	return "", err
}

var skipParameter = regexp.MustCompile(`([?&](?:\$|%24)skip=)\d+`)

// endOfLog returns the newest entries, oldest first.
func (r *redfishSystem) endOfLog(log string) ([]logEntry, error) {
	page, err := get[logPage](r, log)
	if err != nil {
		return nil, err
	}
	entries := page.Members
	if newestFirst(entries) {
		slices.Reverse(entries)
		return tail(entries, searchedEvents), nil
	}
	if skip := page.Count - searchedEvents; skip > len(entries) && skipParameter.MatchString(page.Next) {
		entries, page.Next = nil, skipParameter.ReplaceAllString(page.Next, "${1}"+strconv.Itoa(skip))
	}
	// Some BMCs link on from the last page to an empty one, for ever.
	for pages := 1; page.Next != "" && len(page.Members) > 0; pages++ {
		if pages == maxLogPages {
			return nil, fmt.Errorf("its log has more than %d pages", maxLogPages)
		}
		if page, err = get[logPage](r, page.Next); err != nil {
			return nil, err
		}
		entries = append(tail(entries, searchedEvents), page.Members...)
	}
	return tail(entries, searchedEvents), nil
}

// newestFirst lets neighbours vote, since a BMC's clock jumps and its numbers wrap around.
func newestFirst(entries []logEntry) bool {
	votes := 0
	for i := 1; i < len(entries); i++ {
		a, b := entries[i-1], entries[i]
		votes += cmp.Or(a.time().Compare(b.time()), cmp.Compare(len(a.Path), len(b.Path)), cmp.Compare(a.Path, b.Path))
	}
	return votes > 0
}

func (e logEntry) time() time.Time {
	created, _ := time.Parse(time.RFC3339, e.Created)
	return byASetClock(created)
}

func (e logEntry) event() inventory.HardwareEvent {
	return inventory.HardwareEvent{
		Time: e.time(), Severity: ratings[e.Severity], Message: cmp.Or(e.Message, e.MessageID, "an event with no text"),
		Resolved: e.Resolved || e.EntryCode == "Deassert",
	}
}
