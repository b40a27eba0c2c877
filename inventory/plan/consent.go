package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

// needingConsent refuses what a mistake in the file, or a stale copy of it, would do to a running rack.
func (p plan) needingConsent() (refused refusals) {
	unlisted := slices.DeleteFunc(p.dropped(), func(name string) bool { return !p.inUse(name) || p.dropRefusal(name) != nil })
	if len(unlisted) > 0 && !p.consent.Prune {
		subject, object := unlisted[0]+" is", "it"
		if len(unlisted) > 1 {
			subject, object = fmt.Sprintf("%s and %d more are", unlisted[0], len(unlisted)-1), "them"
		}
		refused.addf(unlisted, "machines", "machines", "%s installed, and this rack does not list %s. Is the file cut off or out of date? "+
			"To retire a machine, run `pilotlight remove NAME` first. "+
			"To drop it and leave it running, add --prune (prune=true in the API)", subject, object)
	}

	from, to := podNetwork(p.before.Rack), podNetwork(p.after.Rack)
	if from != to && p.cluster.Initialised() && !p.consent.ReplacePodNetwork {
		refused.addf(nil, "platform.values.networking.variant", "platform",
			"would change the pod network of the running cluster from %s to %s, which cuts every pod off. "+
				"If you mean that, run `pilotlight apply` with --replace-pod-network (replacePodNetwork=true in the API)", from, to)
	}

	domain := p.before.Network.Domain
	renamed := p.before.Name != p.after.Name && p.after.Network.Domain == p.after.DefaultDomain() && p.after.Network.Domain != domain
	if renamed && slices.ContainsFunc(slices.Collect(maps.Keys(p.states)), p.inUse) {
		refused.addf(nil, "name", "name", "would change the rack's domain from %s to %s, and installed machines use the old one; "+
			"set network.domain: %[1]s to keep it", domain, p.after.Network.Domain)
	}
	return refused
}

// inUse reports whether the machine runs a system of ours.
func (p plan) inUse(name string) bool { return p.states[name].InService() }

// podNetwork names the pod network that the platform installs.
func podNetwork(r *inventory.Rack) string {
	if chart := r.Platform.Chart; chart != nil {
		return "that of the chart " + chart.Name
	}
	networking, _ := r.Platform.Values["networking"].(map[string]any)
	bundles, _ := r.Platform.Values["bundles"].(map[string]any)
	variant, _ := networking["variant"].(string)
	if disabled, _ := bundles["disabledPackages"].([]any); slices.Contains(disabled, any(inventory.NetworkingPackage)) {
		return "whatever is installed" // A Package that is turned off is left running.
	}
	return inventory.PodNetworkOf(variant)
}
