package store

import (
	"cmp"
	"encoding/json"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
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

// fromFormat1 converts a value of format 1.
func fromFormat1(bucket, key string, value []byte) ([]byte, error) {
	switch {
	case bucket == statesBucket:
		return stateFromFormat1(value)
	case bucket == boltfile.Meta && key == clusterKey:
		return clusterFromFormat1(value)
	}
	return value, nil
}

// clusterFromFormat1 makes the one machine that could initialise the cluster its only founder.
func clusterFromFormat1(value []byte) ([]byte, error) {
	var old struct {
		lifecycle.Cluster
		Initialiser string `json:"initialiser"`
	}
	if err := json.Unmarshal(value, &old); err != nil {
		return nil, err
	}
	if old.Initialiser != "" {
		old.Founders = []string{old.Initialiser}
	}
	return json.Marshal(old.Cluster)
}

// stateFromFormat1 keeps a stage that it does not know, for the engine to refuse.
func stateFromFormat1(value []byte) ([]byte, error) {
	var state lifecycle.State
	if err := json.Unmarshal(value, &state); err != nil {
		return nil, err
	}
	state.Chore.Stage = cmp.Or(format1Stages[state.Chore.Stage], state.Chore.Stage)
	return json.Marshal(state)
}
