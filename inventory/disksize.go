package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sizeTolerance covers what makers add to a disk's label and RAID controllers
// take from it, and still tells 500 GB from 512.
const sizeTolerance = 0.02

var (
	sizeBoundSyntax = regexp.MustCompile(`^\s*([<>]=?|)\s*(\d{1,9}(?:\.\d{1,9})?)\s*([a-z]+)\s*$`)
	// A bare G is left out: it is a GB on a label, and a GiB to lsblk.
	sizeUnits = map[string]float64{"mb": 1e6, "gb": 1e9, "tb": 1e12, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
)

// sizeBound is one comparison in a selector's size.
type sizeBound struct {
	operator string
	bytes    float64
}

// CheckDiskSize returns an error unless text is a size that a [DiskSelector] can have.
func CheckDiskSize(text string) error {
	_, err := parseSizeBounds(text)
	return err
}

func parseSizeBounds(text string) ([]sizeBound, error) {
	var bounds []sizeBound
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		match := sizeBoundSyntax.FindStringSubmatch(part)
		if match == nil || sizeUnits[match[3]] == 0 {
			return nil, fmt.Errorf(`%q must be such as "480GB", ">= 400GB" or ">= 400GB, < 2TB", in MB, GB, TB, MiB, GiB or TiB`, text)
		}
		number, _ := strconv.ParseFloat(match[2], 64) // The syntax admits only numbers.
		bounds = append(bounds, sizeBound{match[1], number * sizeUnits[match[3]]})
	}
	return bounds, nil
}

// admits takes a size within the tolerance as equal, so a 2 TB disk is never "< 2TB".
func (b sizeBound) admits(size int64) bool {
	switch {
	case float64(size) < b.bytes*(1-sizeTolerance):
		return strings.HasPrefix(b.operator, "<")
	case float64(size) > b.bytes*(1+sizeTolerance):
		return strings.HasPrefix(b.operator, ">")
	}
	return b.operator != "<" && b.operator != ">"
}

func sizeMatches(text string, size int64) bool {
	bounds, err := parseSizeBounds(text)
	refuses := func(bound sizeBound) bool { return !bound.admits(size) }
	return err == nil && !slices.ContainsFunc(bounds, refuses)
}
