package accept

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A fakeNetwork answers kubectl as a cluster with the test pods and their group would.
type fakeNetwork struct {
	condition              string
	blocked, alwaysBlocked []string // applications; the first only while the group exists
	execFails              bool     // in the stranger, while the group exists
	deleted                bool
}

func (f *fakeNetwork) Apply(context.Context, string) error { return errors.New("unexpected apply") }

func (f *fakeNetwork) Kubectl(_ context.Context, args ...string) (string, error) {
	app := strings.TrimPrefix(args[2], "deployment/")
	switch {
	case args[1] == "delete":
		f.deleted = true
		return "", nil
	case args[2] == "pods":
		return "10.244.1.2", nil
	case args[1] == "get":
		return f.condition, nil
	case f.execFails && !f.deleted && app == stranger:
		return "", errors.New("error dialing backend")
	case slices.Contains(f.alwaysBlocked, app) || !f.deleted && slices.Contains(f.blocked, app):
		return "Terminated\n" + noAnswer, nil
	}
	return greeting, nil
}

func TestOnlyEnforcementPassesForIt(t *testing.T) {
	const valid = "True Valid: "
	for want, network := range map[string]fakeNetwork{
		"":                         {condition: valid, blocked: []string{stranger}},
		"AwaitingCilium":           {condition: "False AwaitingCilium: ", blocked: []string{stranger}},
		"not in the group's rules": {condition: valid},
		"the pod client asked":     {condition: valid, blocked: []string{stranger, client}},
		"with the group deleted":   {condition: valid, alwaysBlocked: []string{stranger}},
		"error dialing backend":    {condition: valid, execFails: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := workloads{&network}.groupIsEnforced(ctx)
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
