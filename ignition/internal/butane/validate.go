package butane

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	types33 "github.com/coreos/ignition/v2/config/v3_3/types"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	ignvalidate "github.com/coreos/ignition/v2/config/validate"
	"github.com/coreos/vcontext/path"
	"github.com/coreos/vcontext/report"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// validate reports what Ignition's validator for the target spec finds.
func (t *translator) validate(config types.Config, encoded []byte, root *origin) {
	var subject validated = config
	if t.version.name == first.name {
		var older types33.Config
		if err := json.Unmarshal(encoded, &older); err != nil {
			t.errorf(root, "the result does not fit Ignition %s: %v", first.ignition, err)
			return
		}
		subject = older
	}
	for _, entry := range validateSections(subject).Entries {
		at := root
		for _, step := range entry.Context.Path {
			at = at.child(fmt.Sprint(step))
		}
		nameless := at.child("path").refused || at.child("name").refused || at.child("device").refused
		if at.refused || at.misread && !entry.Kind.IsFatal() || redundant(entry.Message) ||
			nameless && entry.Message == ignerrors.ErrDuplicate.Error() {
			continue
		}
		message := reword(entry.Message)
		if at.generated != "" {
			message = at.generated + ": " + message
		}
		t.report(severityOf(entry.Kind.IsFatal(), entry.Message), at, "%s", message)
	}
}

// validated is a config of any spec.
type validated interface {
	Validate(path.ContextPath) report.Report
}

// validateSections finds what Ignition's validator would in the whole config. It leaves out the sections
// that are empty or have only our own version, since walking their fields is most of a small config's cost.
func validateSections(config validated) report.Report {
	found, sections := config.Validate(path.New("json")), reflect.ValueOf(config)
	for _, field := range yamldoc.StructOf(sections.Type()).Fields {
		section := sections.FieldByIndex(field.Index)
		if own, is := section.Interface().(types.Ignition); section.IsZero() || is && reflect.DeepEqual(own, types.Ignition{Version: own.Version}) {
			continue
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		for _, entry := range ignvalidate.ValidateWithContext(section.Interface(), nil).Entries {
			entry.Context.Path = append([]any{key}, entry.Context.Path...)
			found.Entries = append(found.Entries, entry)
		}
	}
	return found
}

// validateEmbedded checks an Ignition config that is merged in or replaces this
// one, which Ignition itself would first read at boot.
func (t *translator) validateEmbedded(text []byte, at *origin) {
	if err := CheckIgnition(text); err != nil {
		t.errorf(at, "%v", err)
		return
	}
	_, report, err := v3_4.ParseCompatibleVersion(text)
	switch {
	case errors.Is(err, ignerrors.ErrUnknownVersion):
		t.report(harmless, at, "the Ignition config was not checked, since its version is not one of 3.0.0 to %s", latest.ignition)
	case err != nil && !report.IsFatal():
		t.errorf(at, `must be an Ignition config in JSON, with "ignition.version" set: %v`, err)
	}
	for _, entry := range report.Entries {
		if !redundant(entry.Message) {
			t.report(severityOf(entry.Kind.IsFatal(), entry.Message), at, "in the Ignition config, at %s: %s", entry.Context, entry.Message)
		}
	}
}

func severityOf(isFatal bool, message string) severity {
	switch {
	case isFatal:
		return fatal
	case message == ignerrors.ErrModeSpecialBits.Error(),
		message == ignerrors.ErrHardLinkSpecifiesOwner.Error(),
		strings.HasPrefix(strings.ToLower(message), "unused key"):
		return ignored
	}
	return harmless
}

// redundant picks out errors that Ignition reports a second time, at a better
// path: one names a random partition, the other a field that does not exist.
func redundant(message string) bool {
	return message == ignerrors.ErrPartitionNumbersCollide.Error() || message == ignerrors.ErrInvalidLuksKeyFile.Error()
}

func reword(message string) string {
	for err, better := range rewordings {
		if err.Error() == message {
			return better
		}
	}
	return message
}

const (
	belowLink = "lies below a link that this config makes; use the path that the link points to"
	hashForm  = "must be sha256- and 64 hex digits, or sha512- and 128"
)

// rewordings replace the messages that lack the fix or use Ignition's spelling.
var rewordings = map[error]string{
	ignerrors.ErrDuplicate:                "repeats the path, name or value of another entry; merge the two or remove one",
	ignerrors.ErrNoPath:                   "is missing; give an absolute path",
	ignerrors.ErrPathRelative:             "must be an absolute path; begin it with /",
	ignerrors.ErrDirtyPath:                `must be a plain path; remove any ".", "..", doubled slash or final slash`,
	ignerrors.ErrPathConflictsSystemd:     "is also written by an entry of systemd.units; keep one of the two",
	ignerrors.ErrFileUsedSymlink:          belowLink,
	ignerrors.ErrDirectoryUsedSymlink:     belowLink,
	ignerrors.ErrLinkUsedSymlink:          belowLink,
	ignerrors.ErrHardLinkToDirectory:      `a hard link cannot point to a directory; remove "hard"`,
	ignerrors.ErrHardLinkSpecifiesOwner:   "has no effect on a hard link; set the owner on its target",
	ignerrors.ErrFileIllegalMode:          "must be between 0 and 07777, such as 0644",
	ignerrors.ErrModeSpecialBits:          "Ignition drops the setuid, setgid and sticky bits; set them from a unit or tmpfiles.d",
	ignerrors.ErrBothIDAndNameSet:         `has both "id" and "name"; keep one of the two`,
	ignerrors.ErrOverwriteAndNilSource:    `needs contents to overwrite the file with; for an empty file write contents: {inline: ""}`,
	ignerrors.ErrSourceRequired:           `needs one of "source", "inline" and "local"`,
	ignerrors.ErrVerificationAndNilSource: `has nothing to verify; set "source", "inline" or "local"`,
	ignerrors.ErrCompressionInvalid:       `must be "gzip" or empty`,
	ignerrors.ErrInvalidScheme: `must be an http, https, tftp, s3, gs or data URL, or with version 1.1.0 an arn; ` +
		`for a file or text use "local" or "inline"`,
	ignerrors.ErrUnsupportedSchemeForHTTPHeaders: `needs an http or https "source"; remove the headers`,
	ignerrors.ErrHashMalformed:                   hashForm,
	ignerrors.ErrHashUnrecognized:                hashForm,
	ignerrors.ErrHashWrongSize:                   hashForm,
	ignerrors.ErrFilesystemInvalidFormat:         "must be ext4, btrfs, xfs, vfat, swap or none",
	ignerrors.ErrFormatNilWithOthers:             "is missing; path, label, uuid, wipe_filesystem, options and mount_options need it",
	ignerrors.ErrFilesystemImplicitWipe: `is a disk with "wipe_table", so the filesystem is wiped too; ` +
		`set "wipe_filesystem" if that is meant`,
	ignerrors.ErrPartitionsOverwritten:    "is a disk with partitions, which the filesystem overwrites; name one of the partitions",
	ignerrors.ErrPartitionsOverlap:        `overlaps another partition; change "start_mib" or "size_mib"`,
	ignerrors.ErrShouldNotExistWithOthers: `a partition with "should_exist: false" takes no label, GUID, start or size; remove them`,
	ignerrors.ErrZeroesWithShouldNotExist: `one partition has "should_exist: false", so every partition needs a number`,
	ignerrors.ErrUnrecognizedRaidLevel:    "must be linear, raid0, raid1, raid4, raid5, raid6 or raid10",
	ignerrors.ErrInvalidSystemdExt:        "must end in a unit type, such as .service, .timer or .mount",
	ignerrors.ErrInvalidSystemdDropinExt:  "must end in .conf",
}
