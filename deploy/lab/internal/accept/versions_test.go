package accept

import (
	"os"
	"regexp"
	"testing"
)

// The template's own fields stand for whatever `pilotlight init` fills in.
func TestTheStarterRackFileNamesBothVersions(t *testing.T) {
	starter, err := os.ReadFile("../../../../cmd/pilotlight/init.yaml.tmpl")
	if err != nil {
		t.Fatal(err)
	}
	got, err := versionsIn(regexp.MustCompile(`(version: ){{.*?}}`).ReplaceAllString(string(starter), "${1}1.2.3"))
	if err != nil || !regexp.MustCompile(`^Flatcar stable \d+\.\d+\.\d+ and Kubernetes 1\.\d+\.\d+$`).MatchString(got.String()) {
		t.Errorf("got %s: %v", got, err)
	}
}

func TestTheUsersVersionsWin(t *testing.T) {
	suggested := Versions{"stable", "4593.2.5", "1.36.3"}
	for chosen, want := range map[Versions]Versions{
		{}:                                     suggested,
		{Kubernetes: "1.37.2"}:                 {"stable", "4593.2.5", "1.37.2"},
		{Channel: "lts"}:                       {"lts", "current", "1.36.3"},
		{Channel: "lts", Flatcar: "4081.3.10"}: {"lts", "4081.3.10", "1.36.3"},
	} {
		if got := chosen.or(suggested); got != want {
			t.Errorf("%#v gives %s", chosen, got)
		}
	}
}
