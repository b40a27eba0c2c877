package inventory

// PlatformCharts are the installer and platform charts of one release of Pilotlight. They
// pin the version and the default values of every other chart. The zero value means this binary's.
type PlatformCharts struct {
	// Installer and Platform hold each chart's files, by path.
	Installer map[string]string `json:"installer,omitempty"`
	Platform  map[string]string `json:"platform,omitempty"`
	// ClusterKeys are the facts about the cluster that these charts are told. One more would restart the operator.
	ClusterKeys []string `json:"clusterKeys,omitempty"`
}

// IsZero reports whether c stands for this binary's charts.
func (c PlatformCharts) IsZero() bool { return len(c.Platform) == 0 }
