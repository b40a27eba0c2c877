package packages

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
)

const (
	// platformPrefix starts the names of the platform's own Packages.
	platformPrefix = "cozystack."
	// installAs, on a Package or its source, names a ServiceAccount as NAMESPACE/NAME.
	// The customizer's admission policy sees to it that all of its own carry one.
	installAs = "cozystack.io/install-as"
)

// accountFor returns the ServiceAccount with whose rights a Package is installed, or nothing for the operator's own.
func accountFor(pkg *Package, source *PackageSource, variant Variant) (string, error) {
	ofPackage, ofSource := pkg.Annotations[installAs], source.Annotations[installAs]
	account := cmp.Or(ofPackage, ofSource)
	if account == "" || strings.HasPrefix(pkg.Name, platformPrefix) {
		return "", nil
	}
	if ofSource != "" && ofSource != account {
		return "", fmt.Errorf("%s is %s on the Package and %s on its source", installAs, ofPackage, ofSource)
	}
	if namespace, name, _ := strings.Cut(account, "/"); namespace == "" || name == "" {
		return "", fmt.Errorf("%s is %q, and must name a ServiceAccount as NAMESPACE/NAME", installAs, account)
	}
	for _, c := range variant.Components {
		if c.Install.Privileged {
			return "", fmt.Errorf("component %s cannot be privileged, since it is installed as %s", c.Name, account)
		}
	}
	return account, nil
}

func impersonating(api *rest.Config, account string) *rest.Config {
	if account == "" {
		return api
	}
	api = rest.CopyConfig(api)
	api.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + strings.Replace(account, "/", ":", 1)}
	return api
}
