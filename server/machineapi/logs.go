package machineapi

import (
	"net/http"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func (a *API) logRequest(w http.ResponseWriter, r *http.Request) {
	agent, _ := agentOf(r) // A caller with no certificate has no key, and is refused for that.
	request, err := a.Logs.Poll(r.Context(), agent.Name, agent.Key)
	a.reply(w, request, err)
}

func (a *API) logChunk(r *http.Request, chunk protocol.LogChunk) (protocol.LogReceipt, error) {
	agent, _ := agentOf(r)
	return a.Logs.Deliver(r.Context(), agent.Name, agent.Key, chunk)
}
