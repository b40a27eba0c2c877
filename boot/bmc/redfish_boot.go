package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
)

type bootOverride struct {
	Enabled string   `json:"BootSourceOverrideEnabled,omitempty"`
	Target  string   `json:"BootSourceOverrideTarget,omitempty"`
	Mode    Firmware `json:"BootSourceOverrideMode,omitempty"`
}

// netboots takes a property that the BMC does not show to be as asked.
func (b bootOverride) netboots(mode Firmware) bool {
	return b.Target == "Pxe" && cmp.Or(b.Enabled, "Once") == "Once" && (mode == Unknown || cmp.Or(b.Mode, mode) == mode)
}

// bootSettings is a System, or the Settings resource that holds its values for the next boot.
type bootSettings struct {
	Boot     bootOverride
	Settings struct{ SettingsObject link } `json:"@Redfish.Settings"`
}

// netbootOnce asks the System, and then its Settings resource. Dell's iDRAC10 and newer AMI firmware take an override
// only there. Lenovo's XCC and iDRAC9 have that resource too, but for other settings, so it shows no target.
func (r *redfishSystem) netbootOnce(ctx context.Context, firmware Firmware) (sure bool, err error) {
	system, err := get[bootSettings](r, r.path)
	if err != nil {
		return false, err
	}
	mode := cmp.Or(firmware, system.Boot.Mode)
	sure, err = r.overrideBoot(ctx, r.path, system.Boot, mode)
	if path := system.Settings.SettingsObject.Path; path != "" && declined(err) {
		if settings, _ := get[bootSettings](r, path); settings.Boot.Target != "" {
			settings.Boot.Mode = cmp.Or(settings.Boot.Mode, system.Boot.Mode)
			sure, err = r.overrideBoot(ctx, path, settings.Boot, cmp.Or(mode, settings.Boot.Mode))
		}
	}
	if refusedFor(err, selfTestMessage) {
		err = fmt.Errorf("%w: %w", errSelfTest, err)
	}
	if err != nil && !errors.Is(err, errNetbootIgnored) {
		err = fmt.Errorf("asked for a one-time network boot, %w", err)
	}
	return sure, err
}

// selfTestMessage is how HPE's iLO refuses boot settings until the power-on self-test ends.
const selfTestMessage = "UnableToModifyDuringSystemPOST"

// declined reports whether the BMC might take the request in another form or place.
func declined(err error) bool {
	return errors.Is(err, errNetbootIgnored) ||
		refusedWith(err, http.StatusBadRequest, http.StatusMethodNotAllowed) && !busy(err) && !refusedFor(err, selfTestMessage)
}

// overrideBoot tries each form of the request on one resource, since no form suits every BMC. It reports the first one's failure.
func (r *redfishSystem) overrideBoot(ctx context.Context, path string, current bootOverride, mode Firmware) (sure bool, err error) {
	if current.Enabled != "" && current.netboots(mode) {
		return true, nil
	}
	var forms []bootOverride
	if current.Mode == mode || current.Mode == Unknown {
		// iLO 4 and iDRAC8 refuse to have the mode written, even unchanged.
		forms = append(forms, bootOverride{Enabled: "Once", Target: "Pxe"})
	}
	// AMI's MegaRAC wants the mode in every request, and Supermicro's BMCs fall back to their default without it.
	forms = append(forms, bootOverride{Enabled: "Once", Target: "Pxe", Mode: cmp.Or(mode, UEFI)})
	if current.Target != "" && cmp.Or(current.Enabled, "Once") == "Once" {
		// Some BMCs refuse Once when it is set already. Dell's own script sends iDRAC10 only the target.
		forms = append(forms, bootOverride{Target: "Pxe", Mode: forms[0].Mode})
	}
	var first error
	for _, form := range forms {
		if err = r.patch(path, struct{ Boot bootOverride }{form}); err == nil {
			sure, err = r.confirmNetboot(ctx, path, mode)
		}
		if !declined(err) {
			return sure, err
		}
		first = cmp.Or(first, err)
	}
	return false, first
}

func (r *redfishSystem) confirmNetboot(ctx context.Context, path string, mode Firmware) (sure bool, err error) {
	var got bootSettings
	done, err := r.target.readsBack(ctx, func() (done bool, err error) {
		got, err = get[bootSettings](r, path)
		if err == nil && !got.Boot.netboots(mode) && path != r.path {
			got, err = get[bootSettings](r, r.path) // A setting that is applied at once leaves the Settings resource.
		}
		return got.Boot.netboots(mode), err
	})
	if done || err != nil {
		return done && got.Boot.Enabled != "", err
	}
	return false, ignoredNetboot(fmt.Sprintf("%.20s/%.20s/%.20s", got.Boot.Enabled, got.Boot.Target, cmp.Or(got.Boot.Mode, "-")))
}
