package release

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"
)

// Patch is an entry of a kustomization's patches: a strategic merge patch or a
// JSON patch, as text. Unlike Kustomize's own type, it cannot name a file.
type Patch struct {
	Patch  string  `json:"patch"`
	Target *Target `json:"target,omitempty"`
}

// Target selects the objects to patch. All but the selectors are regular expressions.
type Target struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Name               string `json:"name,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

func (t *Target) selector() *types.Selector {
	if t == nil {
		return nil
	}
	id := resid.ResId{Gvk: resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}, Name: t.Name, Namespace: t.Namespace}
	return &types.Selector{ResId: id, LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector}
}

// kustomizing guards Kustomize's schema, which is global and loaded on first use.
var kustomizing sync.Mutex

func patch(manifest []byte, patches []Patch) (_ []byte, err error) {
	for i, p := range patches {
		if manifest, err = p.apply(manifest); err != nil {
			return nil, fmt.Errorf("patch %d: %w", i+1, err)
		}
	}
	return manifest, nil
}

func (p Patch) apply(manifest []byte) (_ []byte, err error) {
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer func() {
		if failure := recover(); failure != nil { // Kustomize meets some malformed patches with a panic.
			err = fmt.Errorf("%v", failure)
		}
	}()
	if err := p.checkTarget(manifest); err != nil {
		return nil, err
	}
	// Kustomize takes whatever starts with a bracket for strict JSON.
	if strict, err := yaml.YAMLToJSON([]byte(p.Patch)); err == nil && bytes.HasPrefix(strict, []byte("[")) {
		p.Patch = string(strict)
	}
	kustomization, err := json.Marshal(types.Kustomization{
		Resources: []string{"chart.yaml"},
		Patches:   []types.Patch{{Patch: p.Patch, Target: p.Target.selector()}},
	})
	files := filesys.MakeFsInMemory()
	if err := errors.Join(err, files.WriteFile("kustomization.yaml", kustomization), files.WriteFile("chart.yaml", manifest)); err != nil {
		return nil, err
	}
	patched, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return nil, err
	}
	return patched.AsYaml()
}

// checkTarget refuses what Kustomize passes over in silence.
func (p Patch) checkTarget(manifest []byte) error {
	if p.Target == nil {
		return nil
	}
	objects, err := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory()).NewResMapFromBytes(manifest)
	if err != nil {
		return err
	}
	selected, err := objects.Select(*p.Target.selector())
	if err == nil && len(selected) == 0 {
		return errors.New("the target matches none of the chart's objects")
	}
	return err
}
