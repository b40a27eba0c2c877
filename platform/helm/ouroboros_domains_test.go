package helm

import (
	"strings"
	"testing"
)

func TestOuroborosMustNameItsDomains(t *testing.T) {
	domains := func(list string) string {
		return "\ncomponents: {ouroboros: {values: {ouroboros: {controller: {domains: " + list + "}}}}}"
	}
	for text, refused := range map[string]bool{
		withProxyProtocol:                                                          true,
		withProxyProtocol + domains("[]"):                                          true,
		"bundles: {enabledPackages: [cozystack.ouroboros]}":                        true,
		withProxyProtocol + domains("[example.com]"):                               false,
		withProxyProtocol + domains("['*']"):                                       false,
		withProxyProtocol + "\nbundles: {disabledPackages: [cozystack.ouroboros]}": false,
	} {
		problems := CheckValues(values(text))
		if (len(problems) > 0) != refused || refused && !strings.HasSuffix(problems[0].Path, ".controller.domains") {
			t.Errorf("%s: got %v", text, problems)
		}
	}
}

func TestAStoredRackWithoutOuroborosDomainsIsStillPushed(t *testing.T) {
	o := pushOptions()
	o.Values = values(onlyBridge, withProxyProtocol)
	newPushTarget(t).push(o, true)
}
