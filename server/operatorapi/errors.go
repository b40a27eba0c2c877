package operatorapi

import (
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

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
