package machineapi

import (
	"crypto/subtle"
	"net/http"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// registryClient says who is asking. A node's containerd shows the agent's certificate,
// which is held to the inventory at each request, so a revoked key is refused at once.
func (a *API) registryClient(r *http.Request) mirror.Client {
	client := mirror.Client{AtMachine: a.Store.IsMachine(peerOf(r))}
	if _, token, given := r.BasicAuth(); given {
		client.PackageOperator = subtle.ConstantTimeCompare([]byte(token), []byte(a.Authority.ChartToken())) == 1
	}
	if agent, err := agentOf(r); err == nil {
		m, listed := a.Store.Machine(agent.Name)
		state := a.Store.State(agent.Name)
		client.Enrolled = listed && state.AgentKey == agent.Key && (state.Installed() || lifecycle.CheckPins(m, state) == nil)
	}
	return client
}
