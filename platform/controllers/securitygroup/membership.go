package securitygroup

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// scope is the groups of one namespace.
type scope struct {
	groups   []*securityGroup
	policies map[string]*policy
	// attached has the applications of every group that is not being deleted, by its name.
	attached map[string][]application
	// unreadable has the marked policies whose attachments are not JSON. Their members stay as
	// they are, since unlabelling them would let in all that the policy keeps out.
	unreadable map[string]error
}

func (c *controller) scopeOf(namespace string) (scope, error) {
	if !c.groups.Known() || !c.policies.Known() {
		return scope{}, errNotListed
	}
	groups, groupsErr := c.groups.List(namespace)
	policies, err := c.policies.List(namespace)
	s := scope{groups, map[string]*policy{}, map[string][]application{}, map[string]error{}}
	for _, p := range policies {
		s.policies[p.Name] = p
		if p.DeletionTimestamp != nil || backsAGroup(p) {
			continue
		}
		var applications []application
		if text := p.Annotations[attachmentsAnnotation]; len(p.Name) > 63 {
			s.unreadable[p.Name] = errors.New("the policy's name is too long for a label")
		} else if err := json.Unmarshal([]byte(text), &applications); err != nil && text != "" {
			s.unreadable[p.Name] = fmt.Errorf("annotation %s: %w", attachmentsAnnotation, err)
		} else {
			s.attached[p.Name] = collect.Map(applications, application.withDefault)
		}
	}
	for _, group := range groups {
		if group.DeletionTimestamp == nil && !s.othersOwn(group.Name) {
			s.attached[group.Name] = collect.Map(group.Spec.Attachments, application.withDefault)
		}
	}
	return s, errors.Join(groupsErr, err)
}

// othersOwn reports whether a marked policy that we did not make has the name. No group can then take it.
func (s scope) othersOwn(name string) bool {
	return s.policies[name] != nil && !backsAGroup(s.policies[name])
}

// backsAGroup tells the policies that we made from those that others have marked.
func backsAGroup(p *policy) bool {
	owner := metav1.GetControllerOfNoCopy(&p.ObjectMeta)
	return owner != nil && owner.Kind == "SecurityGroup"
}

// corrections returns the membership labels that a pod lacks, and with nil those that it must lose.
func (s scope) corrections(labels map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range labels {
		if name, isMembership := strings.CutPrefix(key, membershipPrefix); isMembership && s.unreadable[name] == nil {
			changes[key] = nil
		}
	}
	for name, applications := range s.attached {
		if labels[managedLabel] != "true" || !slices.Contains(applications, applicationOf(labels)) {
			continue
		}
		key := membershipPrefix + name
		if value, has := labels[key]; has && value == "" {
			delete(changes, key)
		} else {
			changes[key] = new("")
		}
	}
	return changes
}
