package operatorapi

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/fetch"
	"github.com/pilotlight/pilotlight/server/power"
	"github.com/pilotlight/pilotlight/server/push"
	"github.com/pilotlight/pilotlight/server/snapshots"
	"github.com/pilotlight/pilotlight/server/trust"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

// statuses has the HTTP status of each error with which another package refuses a request. The first match counts.
var statuses = []struct {
	status int
	errs   []error
}{
	{http.StatusNotFound, []error{store.ErrNoSuchToken, snapshots.ErrUnknown, packages.ErrNotFound, helm.ErrNoSuchCRD}},
	{http.StatusUnprocessableEntity, []error{mirror.ErrBadBundle}},
	{http.StatusConflict, []error{
		upkeep.ErrRefused, store.ErrCannotErase, store.ErrNotArmed, store.ErrTokenRefused, trust.ErrBuiltIn, power.ErrNoBMC, power.ErrBusy,
		mirror.ErrBusy, fetch.ErrUseUnknown, lifecycle.ErrNoCluster, push.ErrPushDue, packages.ErrInUse, helm.ErrCRDInUse,
	}},
}

// withStatus gives a refusal its status. huma answers any other error that has none with 500.
func withStatus(err error) error {
	for _, s := range statuses {
		if slices.ContainsFunc(s.errs, func(target error) bool { return errors.Is(err, target) }) {
			return huma.NewError(s.status, err.Error())
		}
	}
	return err
}

// badGateway is withStatus for a call to a BMC or the cluster, which any other error is blamed on.
func badGateway(err error) error {
	if err = withStatus(err); err == nil || errors.As(err, new(huma.StatusError)) {
		return err
	}
	return huma.Error502BadGateway(err.Error())
}

func conflictf(format string, args ...any) error {
	return huma.Error409Conflict(fmt.Sprintf(format, args...))
}

// Replacing NewError is huma's way to shape every error answer.
func init() {
	newError := huma.NewError
	huma.NewError = func(status int, message string, errs ...error) huma.StatusError {
		return newError(status, message, capped(errs)...)
	}
}

// capped keeps an answer small. huma makes an error of each unknown field, and quotes the whole object in every one.
func capped(errs []error) []error {
	// A rack's problems come capped already, with a last line of their own.
	if more := len(errs) - yamldoc.MaxListed; more > 1 {
		errs = append(slices.Clip(errs[:yamldoc.MaxListed]), fmt.Errorf("%d more errors were left out", more))
	}
	for _, err := range errs {
		if detailer, ok := err.(huma.ErrorDetailer); ok {
			detail := detailer.ErrorDetail()
			if size := yamldoc.SizeOf(detail.Value); size.Values > maxQuoted.Values || size.Bytes > maxQuoted.Bytes {
				detail.Value = nil
			}
		}
	}
	return errs
}

// maxQuoted is the largest value that an error repeats.
var maxQuoted = yamldoc.Size{Values: 50, Bytes: 1 << 10}
