package packages

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// The installer chart's CRDs describe these types field by field, and a test
// holds the two together.

var groupVersion = schema.GroupVersion{Group: "cozystack.io", Version: "v1alpha1"}

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypes(groupVersion, &Package{}, &PackageList{}, &PackageSource{}, &PackageSourceList{})
	metav1.AddToGroupVersion(s, groupVersion)
	utilruntime.Must(errors.Join(corev1.AddToScheme(s), appsv1.AddToScheme(s)))
	return s
}

// Package installs one variant of the PackageSource that has its name.
type Package struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   PackageSpec   `json:"spec,omitzero"`
	Status PackageStatus `json:"status,omitzero"`
}

// PackageSpec chooses a variant and adjusts its components.
type PackageSpec struct {
	Variant            string                       `json:"variant,omitempty"`
	IgnoreDependencies []string                     `json:"ignoreDependencies,omitempty"`
	Components         map[string]ComponentSettings `json:"components,omitempty"`
}

// ComponentSettings is what a Package may change about a component.
type ComponentSettings struct {
	Enabled *bool           `json:"enabled,omitempty"`
	Values  map[string]any  `json:"values,omitempty"`
	Patches []release.Patch `json:"patches,omitempty"`
}

// PackageStatus holds the Ready condition, and what has been installed.
type PackageStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// SourceGeneration is ObservedGeneration for the PackageSource.
	SourceGeneration int64                       `json:"sourceGeneration,omitempty"`
	Conditions       []metav1.Condition          `json:"conditions,omitempty"`
	Dependencies     map[string]DependencyStatus `json:"dependencies,omitempty"`
	// Releases are in the order of their install, and each is listed before it is written.
	// Labels on Helm's Secrets would not do, since whoever owns a namespace can forge them.
	Releases []Release `json:"releases,omitempty"`
}

// DependencyStatus is the state of a Package that another depends on.
type DependencyStatus struct {
	Ready bool `json:"ready"`
}

// Release is a Helm release that may exist, and the ServiceAccount that writes it, if not the operator's.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	As        string `json:"as,omitempty"`
}

func (r Release) id() release.ID { return release.ID{Namespace: r.Namespace, Name: r.Name} }

// Variant returns the name of the variant that p asks for.
func (p *Package) Variant() string { return cmp.Or(p.Spec.Variant, "default") }

// PackageSource lists the ways in which the Package of its name can be installed.
type PackageSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec PackageSourceSpec `json:"spec"`
}

// PackageSourceSpec holds the variants.
type PackageSourceSpec struct {
	Variants []Variant `json:"variants"`
}

// Variant is a set of components that are installed together, after other Packages.
type Variant struct {
	Name      string   `json:"name"`
	DependsOn []string `json:"dependsOn,omitempty"`
	// DependsOnIfPresent count as in DependsOn for as long as they exist.
	DependsOnIfPresent []string    `json:"dependsOnIfPresent,omitempty"`
	Components         []Component `json:"components,omitempty"`
}

// Component is one Helm release, of the built-in chart at Path or else of Chart.
type Component struct {
	Name  string           `json:"name"`
	Path  string           `json:"path,omitempty"`
	Chart *inventory.Chart `json:"chart,omitempty"`
	// ValuesKey is the one under which the chart's values stand. Cozystack wraps
	// other people's charts in its own, so that is where its users put them.
	ValuesKey string `json:"valuesKey,omitempty"`
	// Values and Patches come before the Package's.
	Values  map[string]any  `json:"values,omitempty"`
	Patches []release.Patch `json:"patches,omitempty"`
	Install Install         `json:"install"`
}

// Install says where a component goes, and after which others.
type Install struct {
	Namespace     string   `json:"namespace"`
	ReleaseName   string   `json:"releaseName,omitempty"`
	Privileged    bool     `json:"privileged,omitempty"`
	TakeOwnership bool     `json:"takeOwnership,omitempty"`
	DependsOn     []string `json:"dependsOn,omitempty"`
}

func (s *PackageSource) variant(name string) (Variant, error) {
	if v, found := collect.Find(s.Spec.Variants, func(v Variant) bool { return v.Name == name }); found {
		return v, nil
	}
	names := collect.Map(s.Spec.Variants, func(v Variant) string { return v.Name })
	return Variant{}, fmt.Errorf("there is no variant %q; the variants are: %s", name, strings.Join(names, ", "))
}

// PackageList is a list of Packages.
type PackageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Package `json:"items"`
}

// PackageSourceList is a list of PackageSources.
type PackageSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []PackageSource `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (p *Package) DeepCopyObject() runtime.Object { return clone(p) }

// DeepCopyObject implements runtime.Object.
func (s *PackageSource) DeepCopyObject() runtime.Object { return clone(s) }

// DeepCopyObject implements runtime.Object.
func (l *PackageList) DeepCopyObject() runtime.Object { return clone(l) }

// DeepCopyObject implements runtime.Object.
func (l *PackageSourceList) DeepCopyObject() runtime.Object { return clone(l) }

// clone goes by way of JSON, which is where these objects come from, and so
// cannot miss a new field. There are too few of them for speed to matter.
func clone[T any](object *T) *T {
	copied := new(T)
	text, err := json.Marshal(object)
	utilruntime.Must(errors.Join(err, json.Unmarshal(text, copied)))
	return copied
}
