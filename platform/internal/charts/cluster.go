package charts

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/pilotlight/pilotlight/inventory"
)

// ClusterKey is where Cozystack keeps, among a chart's values, facts such as these.
const ClusterKey = "_cluster"

// Cluster is what our charts need to know and no user has to tell them. It reaches
// the installer chart as values, the operator as that chart's environment, and
// every built-in component as values again.
type Cluster struct {
	Image     string
	APIServer inventory.Endpoint
	// PodCIDR is zero if it is not known.
	PodCIDR     netip.Prefix
	NoKubeProxy bool
	// Workers is "none", "one", or empty for several.
	Workers string
	// Mirror is the appliance's registry as host:port, if there is one, and MirrorCA its authority in PEM.
	Mirror, MirrorCA string
}

// Validate reports a field that is not set.
func (c Cluster) Validate() error {
	switch {
	case c.Image == "":
		return errors.New("no image is given for the controllers")
	case c.APIServer.Port() == 0:
		return errors.New("no address and port are given for the API server")
	}
	return nil
}

// Values returns c under [ClusterKey].
func (c Cluster) Values() map[string]any {
	podCIDR, _ := c.PodCIDR.Masked().MarshalText()
	return map[string]any{ClusterKey: map[string]any{
		"image":         c.Image,
		"apiServerHost": c.APIServer.Host(),
		"apiServerPort": strconv.Itoa(int(c.APIServer.Port())),
		"podCIDR":       string(podCIDR),
		"noKubeProxy":   c.NoKubeProxy,
		"workers":       c.Workers,
		"mirror":        c.Mirror,
		"mirrorCA":      c.MirrorCA,
	}}
}

// ClusterFromEnv reads those values back from the environment that the installer chart gives the operator.
func ClusterFromEnv(getenv func(string) string) (Cluster, error) {
	var values struct {
		Cluster
		APIServerHost, APIServerPort string
	}
	err := json.Unmarshal([]byte(getenv("PILOTLIGHT_CLUSTER")), &values)
	if err == nil {
		values.APIServer, err = inventory.ParseEndpoint(values.APIServerHost + ":" + values.APIServerPort)
	}
	if err != nil {
		return Cluster{}, fmt.Errorf("PILOTLIGHT_CLUSTER: %w", err)
	}
	return values.Cluster, values.Validate()
}
