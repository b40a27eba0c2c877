package inventory

import "time"

// Component is a part of the rack that has releases of its own.
type Component string

// The components.
const (
	ComponentFlatcar    Component = "flatcar"
	ComponentKubernetes Component = "kubernetes"
)

// SeriesOf returns what a release shares with its patches: "1.34" for Kubernetes 1.34.3, and "4593" for Flatcar 4593.2.5.
func (c Component) SeriesOf(version string) string {
	if c == ComponentFlatcar {
		return MinorOf(MinorOf(version))
	}
	return MinorOf(version)
}

// UpdateKind says how a newer release relates to the rack's.
type UpdateKind string

// The kinds of update.
const (
	UpdatePatch UpdateKind = "patch"
	// UpdateMajor is a later series of Flatcar, to which a rack may go at once.
	UpdateMajor UpdateKind = "major"
	// UpdateNextMinor is the series of Kubernetes that the rack may step to, and UpdateLaterMinor one beyond that.
	UpdateNextMinor  UpdateKind = "next-minor"
	UpdateLaterMinor UpdateKind = "later-minor"
	// UpdateUnsupported is a release that this build of Pilotlight refuses.
	UpdateUnsupported UpdateKind = "unsupported"
)

// UpdateKinds lists the kinds that the component's updates can have.
func (c Component) UpdateKinds() []UpdateKind {
	if c == ComponentFlatcar {
		return []UpdateKind{UpdatePatch, UpdateMajor}
	}
	return []UpdateKind{UpdatePatch, UpdateNextMinor, UpdateLaterMinor, UpdateUnsupported}
}

// UpdateCheck says how asking an upstream for its releases went.
type UpdateCheck string

// The outcomes of a check.
const (
	CheckDone    UpdateCheck = "done"
	CheckPending UpdateCheck = "pending"
	CheckFailed  UpdateCheck = "failed"
	CheckOffline UpdateCheck = "offline"
)

// ComponentUpdates is what is known of a component's newer releases, and of its support.
type ComponentUpdates struct {
	Component Component   `json:"component" enum:"flatcar,kubernetes"`
	Version   string      `json:"version" doc:"The version in the rack file."`
	Running   string      `json:"running,omitempty" doc:"The oldest version that a machine runs, if that is older."`
	Check     UpdateCheck `json:"check" enum:"done,pending,failed,offline" doc:"Unless it is done, there may be newer releases than those listed."`
	Message   string      `json:"message,omitempty" doc:"Why the check is not done, or which release it passed over."`
	CheckedAt time.Time   `json:"checkedAt,omitzero" doc:"When a check was last done."`
	Newer     []Release   `json:"newer" doc:"The newest release of each series, oldest first."`
	Support   Support     `json:"support" doc:"That of the oldest version in use."`
}

// Release is a version that the rack could have.
type Release struct {
	Version string     `json:"version"`
	Kind    UpdateKind `json:"kind" enum:"patch,major,next-minor,later-minor,unsupported"`
	Stored  bool       `json:"stored,omitempty" doc:"The appliance holds it already, as after the import of a bundle."`
	Note    string     `json:"note,omitempty"`
}

// SupportState says whether a series gets security fixes.
type SupportState string

// The states of support.
const (
	SupportActive  SupportState = "supported"
	SupportEnded   SupportState = "ended"
	SupportUnknown SupportState = "unknown"
)

// Support says for how long a series gets security fixes.
type Support struct {
	Series string       `json:"series"`
	State  SupportState `json:"state" enum:"supported,ended,unknown"`
	EndsAt time.Time    `json:"endsAt,omitzero" doc:"The last second of its last day. Flatcar publishes no dates."`
	Note   string       `json:"note,omitempty"`
}
