package operatorapi

import (
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2/sse"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// with returns the roster after r. Each word is a machine's name and, after a colon, its message.
func with(r roster, machines string) roster {
	var views []inventory.MachineView
	for word := range strings.FieldsSeq(machines) {
		var m inventory.MachineView
		m.Name, m.Status.Message, _ = strings.Cut(word, ":")
		m.Status.LastSeen = time.Unix(int64(r.number), 0)
		views = append(views, m)
	}
	return r.followedBy(store.Revision{}, views)
}

var sentName = regexp.MustCompile(`"name":"(\w+)"`)

func TestAListenerGetsWhatHasChangedSinceTheRosterThatItLastSaw(t *testing.T) {
	var l listener
	var r roster
	for i, tc := range []struct {
		rosters []string
		want    string
	}{
		{[]string{"a b c"}, "a b c"},
		{[]string{"a b c"}, ""},
		{[]string{"a b:1 c"}, "b"},
		{[]string{"a:1 b:1 c", "a:1 b:1 c:1", "a:1 b:1 c:1"}, "a c"},
		{[]string{"c:1 a:1", "c:1 d a:1"}, "-b d"},
		{[]string{"c:1 d", "c:1 d a:1"}, "a"},
		{[]string{""}, "-a -c -d"},
	} {
		for _, machines := range tc.rosters {
			r = with(r, machines)
		}
		var sent []string
		response := httptest.NewRecorder()
		l.response, l.send = response, func(message sse.Message) error {
			for _, name := range message.Data.(wire.Removed).Names {
				sent = append(sent, "-"+name)
			}
			return nil
		}
		if err := l.sendMachines(r, i == 0); err != nil {
			t.Fatal(err)
		}
		for _, match := range sentName.FindAllStringSubmatch(response.Body.String(), -1) {
			sent = append(sent, match[1])
		}
		if got := strings.Join(sent, " "); got != tc.want {
			t.Errorf("after %q: got %q, want %q", tc.rosters, got, tc.want)
		}
	}
}
