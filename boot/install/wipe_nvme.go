package install

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// These are places in the NVMe specification's structures. nvme-cli prints those as they
// are, whereas its JSON changes between releases.
const (
	identifyBytes = 4096

	ctrlCMIC, cmicSeveralControllers       = 76, 1 << 1
	ctrlOACS, oacsFormat, oacsNamespaces   = 256, 1 << 1, 1 << 3
	ctrlSANICAP, ctrlNN                    = 328, 516
	ctrlFNA, fnaFormatsAll, fnaErasesAll   = 524, 1 << 0, 1 << 1
	namespaceFLBAS, namespaceDPS           = 26, 29
	sanitizeLogBytes, logSPROG, logSSTAT   = 512, 0, 2
	sstatDone, sstatRunning, sstatDoneKept = 1, 2, 4
)

// formatTimeout replaces nvme-cli's ten minutes, after which the kernel would reset the controller.
const formatTimeout = 12 * time.Hour

// nvmeSanitizes are best first. A block erase relies on no key, and an overwrite wears flash.
var nvmeSanitizes = []struct {
	name       inventory.WipeMethod
	capability byte
	args       []string
}{
	{inventory.WipeNVMeBlockErase, 1 << 1, []string{"--sanact=2"}},
	{inventory.WipeNVMeCryptoErase, 1 << 0, []string{"--sanact=4"}},
	{inventory.WipeNVMeOverwrite, 1 << 2, []string{"--sanact=3", "--owpass=1"}},
}

// nvmeMethods returns those that erase this namespace and no other, and why there are no better ones.
func (j *wipeJob) nvmeMethods(ctx context.Context) (methods []method, reasons []string) {
	ctrl, err := j.nvmeRead(ctx, "id-ctrl", identifyBytes)
	if err != nil {
		return nil, []string{"the drive cannot be asked for its own erase: " + firstLine(err)}
	}
	alone := j.isOnlyNamespace(ctx, ctrl)
	drive := sanitizer{j.nvmeSanitizeStatus, func(ctx context.Context) { _ = j.nvme(ctx, "sanitize", "--sanact=1") }}
	for _, s := range nvmeSanitizes {
		if ctrl[ctrlSANICAP]&s.capability != 0 {
			// Without --ause, a drive whose sanitize has failed refuses all I/O until another succeeds.
			start := func(ctx context.Context) error {
				return j.nvme(ctx, "sanitize", append([]string{"--ause"}, s.args...)...)
			}
			methods = append(methods, j.sanitizeBy(s.name, drive, start))
		}
	}
	if len(methods) == 0 {
		reasons = []string{"the drive has no sanitize"}
	} else if !alone {
		methods, reasons = nil, []string{"a sanitize might erase other namespaces of the drive"}
	} else if err := j.readyToSanitize(ctx, drive); err != nil {
		methods, reasons = nil, []string{err.Error()}
	}

	switch {
	case ctrl[ctrlOACS]&oacsFormat == 0:
		return methods, explainIfNone(methods, reasons, "the drive has no format")
	case !alone && ctrl[ctrlFNA]&(fnaFormatsAll|fnaErasesAll) != 0:
		return methods, explainIfNone(methods, reasons, "a format might erase other namespaces of the drive")
	}
	return append(methods, method{inventory.WipeNVMeFormat, j.nvmeFormat}), reasons
}

// explainIfNone leaves out the reason against a method that better ones come before.
func explainIfNone(better []method, reasons []string, reason string) []string {
	if len(better) > 0 {
		return reasons
	}
	return append(reasons, reason)
}

// isOnlyNamespace is false if in doubt. A namespace that is detached, or attached to another controller, is no disk of this machine.
func (j *wipeJob) isOnlyNamespace(ctx context.Context, ctrl []byte) bool {
	args := []string{"list-ns", j.disk.Path, "--output-format=json"}
	switch {
	case binary.LittleEndian.Uint32(ctrl[ctrlNN:]) == 1:
		return true
	case ctrl[ctrlOACS]&oacsNamespaces != 0:
		args = append(args, "--all")
	case ctrl[ctrlCMIC]&cmicSeveralControllers != 0:
		return false
	}
	var list struct {
		Namespaces []struct{} `json:"nsid_list"`
	}
	output, err := j.run(ctx, "nvme", args...)
	return err == nil && json.Unmarshal(output, &list) == nil && len(list.Namespaces) == 1
}

// nvmeFormat spells the present format out, since nvme-cli's defaults can change the sector size and the protection.
func (j *wipeJob) nvmeFormat(ctx context.Context) error {
	namespace, err := j.nvmeRead(ctx, "id-ns", identifyBytes)
	if err != nil {
		return err
	}
	flbas, dps := namespace[namespaceFLBAS], namespace[namespaceDPS]
	// --force only skips the pause and the exclusive open, which would fail against our own.
	return j.nvme(ctx, "format", "--ses=1", "--force", fmt.Sprint("--timeout=", formatTimeout.Milliseconds()),
		fmt.Sprint("--lbaf=", flbas&0xf|flbas>>1&0x30), fmt.Sprint("--ms=", flbas>>4&1),
		fmt.Sprint("--pi=", dps&7), fmt.Sprint("--pil=", dps>>3&1))
}

func (j *wipeJob) nvmeSanitizeStatus(ctx context.Context) (sanitizeStatus, error) {
	log, err := j.nvmeRead(ctx, "sanitize-log", sanitizeLogBytes)
	if err != nil {
		return sanitizeStatus{}, err
	}
	state := log[logSSTAT] & 7
	return sanitizeStatus{
		running: state == sstatRunning, succeeded: state == sstatDone || state == sstatDoneKept,
		progress: binary.LittleEndian.Uint16(log[logSPROG:]),
	}, nil
}

func (j *wipeJob) nvme(ctx context.Context, command string, args ...string) error {
	_, err := j.run(ctx, "nvme", append([]string{command, j.disk.Path}, args...)...)
	return err
}

func (j *wipeJob) nvmeRead(ctx context.Context, command string, size int) ([]byte, error) {
	output, err := j.run(ctx, "nvme", command, j.disk.Path, "--raw-binary")
	if err == nil && len(output) != size {
		err = fmt.Errorf("nvme %s printed %d bytes, not %d", command, len(output), size)
	}
	return output, err
}
