package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/release"
)

var errHeld = errors.New("a dependency is not Ready")

// rollout makes a Package's releases those of its plan.
type rollout struct {
	*pass
	steps   []step
	account string
	// held ends the rollout at its first write, with errHeld. A Package that needs none
	// reports its own health, or one dead node would show as the failure of all.
	held bool
}

func (r rollout) run(ctx context.Context) (verdict, error) {
	// The old goes first, since it may hold objects or ports that the new needs.
	if err := r.prune(ctx); err != nil {
		return verdict{}, err
	}
	var problems []string
	unready := map[string]bool{}
	for _, s := range r.steps {
		if slices.ContainsFunc(s.Install.DependsOn, func(name string) bool { return unready[name] }) {
			unready[s.Name] = true
			continue
		}
		h, err := r.apply(ctx, s)
		if err == nil && h.missing {
			s.release.Force = true
			h, err = r.apply(ctx, s)
		}
		if err != nil {
			return verdict{}, fmt.Errorf("component %s: %w", s.Name, err)
		}
		if h.problem != "" {
			unready[s.Name] = true
			problems = append(problems, fmt.Sprintf("component %s: %s", s.Name, h.problem))
		}
	}
	switch {
	case len(problems) > 0:
		return verdict{reasonUnhealthy, strings.Join(problems, "; ")}, nil
	case len(r.steps) == 0 && r.held:
		return verdict{}, errHeld
	case len(r.steps) == 0:
		return verdict{reasonSucceeded, "nothing to install"}, nil
	}
	return verdict{reasonSucceeded, "every component is healthy"}, nil
}

// prune uninstalls what the plan lacks, but only once the plan's own charts are downloaded, and render.
func (r rollout) prune(ctx context.Context) error {
	stale := slices.DeleteFunc(slices.Clone(r.pkg.Status.Releases), func(old Release) bool {
		return slices.ContainsFunc(r.steps, func(s step) bool { return s.release.ID == old.id() })
	})
	if len(stale) == 0 {
		return nil
	} else if r.held {
		return errHeld
	}
	for _, s := range r.steps {
		if err := release.DryRun(ctx, r.API, s.release); err != nil {
			return fmt.Errorf("component %s: %w", s.Name, err)
		}
	}
	return r.uninstall(ctx, stale, r.account)
}

// uninstall goes newest first, which puts a component ahead of those that it had to wait for.
// It has the rights that installed each release, or else those of account.
func (p *pass) uninstall(ctx context.Context, releases []Release, account string) error {
	for _, old := range slices.Backward(slices.Clone(releases)) {
		// The install may never have happened, for want of rights or because the name was taken.
		stored, err := release.Read(ctx, p.API, old.id())
		if err != nil {
			return err
		}
		if stored.Package == p.pkg.Name {
			if err := p.progress(ctx, "uninstalling release "+old.id().String()); err != nil {
				return err
			}
			if err := release.Uninstall(ctx, impersonating(p.API, cmp.Or(old.As, account)), old.id()); err != nil {
				return err
			}
			p.announce(corev1.EventTypeNormal, "Uninstalled", "uninstalled release "+old.id().String())
		}
		p.pkg.Status.Releases = slices.DeleteFunc(p.pkg.Status.Releases, func(r Release) bool { return r == old })
		if err := p.saveStatus(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r rollout) apply(ctx context.Context, s step) (health, error) {
	if !r.held {
		if err := r.prepare(ctx, s); err != nil {
			return health{}, err
		}
	}
	s.release.Gate = func() error {
		if r.held {
			return errHeld
		}
		return r.progress(ctx, "installing component "+s.Name)
	}
	api := impersonating(r.API, r.account)
	result, err := release.Apply(ctx, api, s.release)
	if err != nil {
		return health{}, err
	}
	if result.Changed {
		r.announce(corev1.EventTypeNormal, "Applied", "applied release "+s.release.String())
	}
	cluster, err := client.New(api, client.Options{Scheme: r.client.Scheme()})
	if err != nil {
		return health{}, err
	}
	return checkHealth(ctx, cluster, s.release.Namespace, result.Manifest)
}

// prepare records a step's release, and makes its namespace if that is the operator's to make.
func (r rollout) prepare(ctx context.Context, s step) error {
	record, releases := Release{s.release.Namespace, s.release.Name, r.account}, &r.pkg.Status.Releases
	if i := slices.IndexFunc(*releases, func(old Release) bool { return old.id() == record.id() }); i >= 0 {
		(*releases)[i] = record
	} else {
		*releases = append(*releases, record)
	}
	if err := r.saveStatus(ctx); err != nil || r.account != "" {
		return err
	}
	privileged := slices.ContainsFunc(r.steps, func(other step) bool {
		return other.Install.Namespace == record.Namespace && other.Install.Privileged
	})
	// With a field manager each, Packages can share a namespace without undoing each other's labels.
	return applyNamespace(ctx, r.API, "package/"+r.pkg.Name, record.Namespace, namespaceLabels(privileged))
}
