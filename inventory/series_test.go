package inventory

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

func TestASeriesEndsAfterItsLastDay(t *testing.T) {
	k, lastDay := &Kubernetes{Version: "1.34.3"}, time.Date(2026, 10, 27, 23, 0, 0, 0, time.UTC)
	must(t, k.EndedWarning(lastDay))
	wantError(t, k.EndedWarning(lastDay.Add(time.Hour)), "ended on 2026-10-27")
}

func TestContainerdIsJudgedByItsOwnMinorVersion(t *testing.T) {
	for pair, want := range map[string]string{
		"1.34.3 1.7.21": "1.7.28", "1.34.3 1.7.28": "", "1.34.3 2.0.5": "2.0.6", "1.34.3 2.0.7": "", "1.34.3 2.4.0": "",
		"1.35.4 2.0.7": "2.1.5", "1.35.4 2.1.5": "", "1.36.3 2.1.9": "2.2.0", "1.37.2 2.2.5": "2.3.0", "1.37.2 ": "",
	} {
		kubernetes, containerd, _ := strings.Cut(pair, " ")
		if err := (&Kubernetes{Version: kubernetes}).ContainerdWarning(containerd); want != "" {
			wantError(t, err, "older than the "+want)
		} else if err != nil {
			t.Errorf("%s: %v", pair, err)
		}
	}
}

func TestEachSeriesIsCompleteAndFollowsTheLast(t *testing.T) {
	for i, s := range allSeries {
		if _, err := time.Parse(time.DateOnly, s.ends); err != nil || s.coreDNS == "" || s.pause == "" || len(s.containerd) == 0 {
			t.Errorf("%+v is not complete", s)
		}
		if Older(s.etcd, "3.5.26") {
			t.Errorf("%s: in etcd %s a removed member can come back", s.minor, s.etcd)
		}
		if i == 0 {
			continue
		}
		before := allSeries[i-1]
		if next := version.MustParseGeneric(before.minor).AddMinor(1); !next.EqualTo(version.MustParseGeneric(s.minor)) {
			t.Errorf("%s does not follow %s", s.minor, before.minor)
		}
		if changes := !SameMinor(before.etcd, s.etcd); changes != SameMinor(before.etcd, s.etcdFrom) || Older(before.etcd, s.etcdFrom) {
			t.Errorf("%s: etcd %s cannot follow %s by way of %q", s.minor, s.etcd, before.etcd, s.etcdFrom)
		}
	}
}

func TestSupportEndsWithItsLastDay(t *testing.T) {
	k, last := &Kubernetes{Version: "1.34.3"}, time.Date(2026, 10, 27, 23, 59, 59, 0, time.UTC)
	if got := k.Support(last); got != (Support{Series: "1.34", State: SupportActive, EndsAt: last}) {
		t.Errorf("got %+v", got)
	}
	if got := k.Support(last.Add(time.Second)); got.State != SupportEnded {
		t.Errorf("got %+v", got)
	}
	if got := (&Kubernetes{Version: "1.99.0"}).Support(last); got.State != SupportUnknown || !got.EndsAt.IsZero() {
		t.Errorf("got %+v", got)
	}
}

func TestAStepIsJudgedFromTheOldestMember(t *testing.T) {
	for _, c := range []struct {
		oldest, newer string
		kind          UpdateKind
		note          string
	}{
		{"1.34.3", "1.34.10", UpdatePatch, ""},
		{"1.34.3", "1.35.0", UpdateNextMinor, ""},
		{"1.34.3", "1.36.1", UpdateLaterMinor, "upgrade to 1.35 first"},
		{"1.33.9", "1.34.10", UpdatePatch, ""},
		{"1.33.9", "1.35.0", UpdateLaterMinor, "upgrade to 1.34 first"},
		{"1.34.3", "1.99.0", UpdateUnsupported, "supports 1.33, 1.34"},
		{"1.34.3", "2.0.0", UpdateUnsupported, "supports"},
	} {
		if got := (&Kubernetes{Version: "1.34.3"}).StepTo(c.newer, c.oldest); got.Kind != c.kind || !strings.Contains(got.Note, c.note) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
