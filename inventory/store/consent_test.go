package store

import "testing"

func withValues(values string) []string {
	return []string{"os:", "platform: {values: {" + values + "}}\nos:"}
}

func TestThePodNetworkOfARunningClusterChangesOnlyWithConsent(t *testing.T) {
	const noop, bridge, disabled = "networking: {variant: noop}", "networking: {variant: bridge}",
		"bundles: {disabledPackages: [cozystack.networking]}"
	for _, tc := range []struct{ from, to, want string }{
		{"", bridge, "from cilium to bridge"},
		{noop, "", "from none to cilium"},
		{disabled, "", "from whatever is installed to cilium"},
		{bridge, noop, "from bridge to none"},
		{"", "networking: {variant: cilium-generic}", ""},
		{disabled, noop, "from whatever is installed to none"},
	} {
		f := newFixture(t)
		must(t, f.apply(withValues(tc.to)...))
		must(t, f.apply(withValues(tc.from)...))
		f.installAll()
		f.startCluster()
		err := f.apply(withValues(tc.to)...)
		if tc.want == "" {
			must(t, err)
			continue
		}
		wantError(t, err, tc.want)
		file := parse(t, example(t, withValues(tc.to)...))
		file.Consent.ReplacePodNetwork = true
		_, err = f.Apply(file)
		must(t, err)
	}
}

func TestRenamingALiveRackKeepsItsDomain(t *testing.T) {
	f := newFixture(t)
	must(t, f.apply("name: demo", "name: other"))
	f = newFixture(t)
	f.installAll()
	wantError(t, f.apply("name: demo", "name: other"), "set network.domain: demo.internal")
	if plan := f.plan("name: demo", "name: other", "dhcp: server", "domain: demo.internal"); plan != "in-place name[] [demo] [other]" {
		t.Errorf("got %s", plan)
	}
}
