package store

import (
	"encoding/json"
	"testing"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestTheInitialiserOfFormat1IsTheOnlyFounder(t *testing.T) {
	converted, err := fromFormat1(boltfile.Meta, clusterKey, []byte(`{"initialiser":"cp2","kubernetes":"1.34.3"}`))
	must(t, err)
	var cluster lifecycle.Cluster
	must(t, json.Unmarshal(converted, &cluster))
	if !cluster.Founding("cp2") || cluster.Founding("cp1") || len(cluster.InitDue) > 0 || cluster.Kubernetes != "1.34.3" {
		t.Errorf("got %+v", cluster)
	}
}
