package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// DiskSelector names the disk to install to. Every field that is set must match.
type DiskSelector struct {
	Serial string   `json:"serial,omitempty"`
	WWN    string   `json:"wwn,omitempty"`
	Path   string   `json:"path,omitempty"`
	Size   string   `json:"size,omitempty" doc:"Such as 480GB, or in quotes >= 400GB or >= 400GB, < 2TB. Sizes within 2% count as equal."`
	Kind   DiskKind `json:"kind,omitempty" enum:"nvme,ssd,hdd"`
}

// ErrAmbiguousDisk is returned by [DiskSelector.Select] if more than one disk could be meant.
var ErrAmbiguousDisk = errors.New("the disk is ambiguous")

var errNoDisk = errors.New("no disk to install to")

// Select returns the one disk that matches, or says why there is not one.
func (s DiskSelector) Select(h Hardware) (Disk, error) {
	matches := FilterDisks(h.Disks, s.Matches)
	switch {
	case len(h.Disks) == 0:
		return Disk{}, fmt.Errorf("%w: the machine has no fixed, writable disk", errNoDisk)
	case len(matches) == 0:
		return Disk{}, fmt.Errorf("%w: the rack file's disk matches none of %s", errNoDisk, DescribeContents(h.Disks))
	case len(matches) > 1:
		return Disk{}, fmt.Errorf("%w: the candidates are %s; set disk.serial in the rack file",
			ErrAmbiguousDisk, DescribeContents(matches))
	}
	if _, distinct := h.Find(matches[0]); !distinct {
		return Disk{}, fmt.Errorf("%w: %s differs from another disk only by its name, which can change at any boot; "+
			"give it a serial number", ErrAmbiguousDisk, matches[0])
	}
	return matches[0], nil
}

// Pins reports whether d bears a serial or WWN that the selector pins.
func (s DiskSelector) Pins(d Disk) bool {
	return (s.Serial != "" || s.WWN != "") && s.Matches(d)
}

// Matches reports whether the disk meets every field that the selector sets.
func (s DiskSelector) Matches(d Disk) bool {
	return (s.Serial == "" || strings.EqualFold(s.Serial, d.Serial)) &&
		(s.WWN == "" || d.WWN != "" && bareWWN(s.WWN) == bareWWN(d.WWN)) &&
		(s.Path == "" || s.Path == d.Path || slices.Contains(d.Links, s.Path)) &&
		(s.Kind == "" || s.Kind == d.Kind) &&
		(s.Size == "" || sizeMatches(s.Size, d.SizeBytes))
}

// bareWWN drops the prefixes that lsblk, sysfs and labels disagree on.
func bareWWN(wwn string) string {
	wwn = strings.ToLower(wwn)
	for _, prefix := range []string{"0x", "naa.", "eui."} {
		wwn = strings.TrimPrefix(wwn, prefix)
	}
	return wwn
}

// DescribeContents lists disks with what each holds.
func DescribeContents(disks []Disk) string {
	parts := make([]string, len(disks))
	for i, d := range disks {
		contents := cmp.Or(d.Contents, "data")
		if d.Blank {
			contents = "nothing"
		}
		parts[i] = d.String() + ", which holds " + contents
	}
	return strings.Join(parts, ", and ")
}
