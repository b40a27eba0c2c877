package store

import (
	"cmp"
	"encoding/json"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// format1Stages has the display text by which format 1 stored each stage. It never changes.
var format1Stages = map[lifecycle.Stage]lifecycle.Stage{
	"replacing the agent":              lifecycle.StageReplaceAgent,
	"downloading":                      lifecycle.StageDownload,
	"upgrading etcd":                   lifecycle.StageUpgradeEtcd,
	"draining":                         lifecycle.StageDrain,
	"upgrading Kubernetes":             lifecycle.StageUpgradeKubernetes,
	"writing Flatcar":                  lifecycle.StageUpdateOS,
	"restarting":                       lifecycle.StageReboot,
	"checking its health":              lifecycle.StageCheckHealth,
	"issuing certificates":             lifecycle.StageRenew,
	"restarting the control plane":     lifecycle.StageRepoint,
	"leaving etcd":                     lifecycle.StageLeaveEtcd,
	"deleting its Node":                lifecycle.StageDeleteNode,
	"unpacking the snapshot":           lifecycle.StageUnpackSnapshot,
	"stopping":                         lifecycle.StageStop,
	"starting":                         lifecycle.StageStart,
	"restarting the kubelet":           lifecycle.StageRestartKubelet,
	"deleting retired machines' Nodes": lifecycle.StageDeleteOldNodes,
}

// fromFormat1 converts a value of format 1. A stage that it does not know is kept, for the engine to refuse.
func fromFormat1(bucket string, value []byte) ([]byte, error) {
	if bucket != statesBucket {
		return value, nil
	}
	var state lifecycle.State
	if err := json.Unmarshal(value, &state); err != nil {
		return nil, err
	}
	state.Chore.Stage = cmp.Or(format1Stages[state.Chore.Stage], state.Chore.Stage)
	return json.Marshal(state)
}
