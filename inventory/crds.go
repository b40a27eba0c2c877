package inventory

// KeptCRD is a CustomResourceDefinition that a Package installed, and that no release has any longer.
type KeptCRD struct {
	Name    string `json:"name"`
	Release string `json:"release" doc:"The Helm release that installed it, as NAMESPACE/NAME."`
	Objects int    `json:"objects" doc:"How many objects of its kind exist. Deleting the CRD deletes them."`
	// Error says why the objects could not be counted.
	Error string `json:"error,omitempty"`
	// Deleting is true from its deletion until the finalizers of its objects are done.
	Deleting bool `json:"deleting,omitempty"`
}
