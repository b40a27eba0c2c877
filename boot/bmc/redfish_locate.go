package bmc

import (
	"cmp"
	"context"
	"errors"
	"strings"
)

var errLightIgnored = errors.New("it accepted the request, but the light does not read back as asked")

// lightSetting is the body of a PATCH, with one of the two properties.
type lightSetting struct {
	LocationIndicatorActive *bool  `json:",omitempty"`
	IndicatorLED            string `json:",omitempty"`
}

// idlesLit is true of Dell, whose LED is also the health light: it is Lit at rest, and blinks to identify.
func (r resource) idlesLit() bool { return strings.HasPrefix(r.Manufacturer, "Dell") }

func (r resource) lit() bool {
	if r.LocationIndicatorActive != nil {
		return *r.LocationIndicatorActive
	}
	return r.IndicatorLED == "Blinking" || r.IndicatorLED == "Lit" && !r.idlesLit()
}

// lightSettings lists the ways to set the resource's light, best first.
func (r resource) lightSettings(on bool) (settings []lightSetting) {
	if r.LocationIndicatorActive != nil {
		settings = append(settings, lightSetting{LocationIndicatorActive: &on})
	}
	if r.IndicatorLED == "" {
		return settings
	}
	settings = append(settings, lightSetting{IndicatorLED: map[bool]string{true: "Blinking", false: "Off"}[on]})
	if on != r.idlesLit() {
		settings = append(settings, lightSetting{IndicatorLED: "Lit"})
	}
	return settings
}

// locate tries the System and then its Chassis, since either may lack the light or only show it.
func (r *redfishSystem) locate(ctx context.Context, on bool) (caveat string, err error) {
	system, err := r.resource(r.path)
	if err != nil {
		return "", err
	}
	paths := []string{r.path}
	if chassis := system.Links.Chassis; len(chassis) > 0 {
		paths = append(paths, chassis[0].Path)
	}
	var first error
	for _, path := range paths {
		owner, err := r.resource(path)
		first = cmp.Or(first, err)
		for _, setting := range owner.lightSettings(on) {
			if err = r.setLight(ctx, path, setting, on); err == nil {
				return "", nil
			}
			first = cmp.Or(first, err)
		}
	}
	return "", cmp.Or(first, errors.New("neither its System nor its Chassis has an identify light"))
}

func (r *redfishSystem) setLight(ctx context.Context, path string, setting lightSetting, on bool) error {
	if err := r.patch(path, setting); err != nil {
		return err
	}
	done, err := r.target.readsBack(ctx, func() (bool, error) {
		now, err := r.resource(path)
		if setting.IndicatorLED != "" {
			now.LocationIndicatorActive = nil // It may not follow the older property.
		}
		return len(now.lightSettings(on)) > 0 && now.lit() == on, err
	})
	if done {
		return nil
	}
	return cmp.Or(err, errLightIgnored)
}
