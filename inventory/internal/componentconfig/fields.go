// Package componentconfig holds free-form settings to the types of the
// Kubernetes component that reads them. kubeadm only logs a field that it does
// not know, and fails on a wrong type when the machine is already installed.
package componentconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsapi "k8s.io/component-base/logs/api/v1"
	kubeproxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/pilotlight/pilotlight/inventory/internal/yamldoc"
)

// Fault is something wrong with one field.
type Fault struct {
	// Path starts at the configuration's top, as in "conntrack.maxPerCore".
	Path, Message string
}

// KubeletFieldSince names the series that brought each field which the oldest
// supported kubelet lacks. The types that are linked are the newest series'.
// kube-proxy's have not changed since 1.33, and neither has lost a field.
var KubeletFieldSince = map[string]string{
	"memoryReservationPolicy": "1.36",
	"tlsCurvePreferences":     "1.36",
	"defaultPodSysctls":       "1.37",
}

// CheckKubelet finds the names and types that a KubeletConfiguration does not have.
func CheckKubelet(fields map[string]any) []Fault {
	return check("", fields, reflect.TypeFor[kubelet.KubeletConfiguration]())
}

// CheckKubeProxy is [CheckKubelet] for a KubeProxyConfiguration.
func CheckKubeProxy(fields map[string]any) []Fault {
	return check("", fields, reflect.TypeFor[kubeproxy.KubeProxyConfiguration]())
}

func check(path string, value any, t reflect.Type) (faults []Fault) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	parsesItself := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())

	switch {
	case isMap && t.Kind() == reflect.Struct && !parsesItself:
		known := fieldsOf(t)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if field, ok := known[name]; ok {
				faults = append(faults, check(below(path, name), fields[name], field)...)
			} else {
				faults = append(faults, Fault{below(path, name), unknown(name, t)})
			}
		}
	case isMap && t.Kind() == reflect.Map:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			faults = append(faults, check(below(path, name), fields[name], t.Elem())...)
		}
	case isList && t.Kind() == reflect.Slice:
		for i, item := range items {
			faults = append(faults, check(fmt.Sprintf("%s[%d]", path, i), item, t.Elem())...)
		}
	case decode(value, reflect.New(t).Interface()) != nil:
		faults = append(faults, Fault{path, "must be " + describe(t)})
	}
	return faults
}

func below(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// decode goes by way of JSON, as kubeadm does. It lays value over what into has.
func decode(value, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

var fieldsByType sync.Map

// fieldsOf returns the types of a struct's fields, by their names in JSON.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

func unknown(name string, t reflect.Type) string {
	advice := "see kubernetes.io/docs/reference/config-api"
	// Without its hyphens, a flag's name is often the field's.
	if meant := yamldoc.Closest(strings.ReplaceAll(name, "-", ""), slices.Sorted(maps.Keys(fieldsOf(t)))); meant != "" {
		advice = fmt.Sprintf("did you mean %q?", meant)
	}
	return fmt.Sprintf("is not a field of %s; %s", t.Name(), advice)
}

func describe(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[logsapi.TimeOrMetaDuration]():
		return "a duration with its unit, such as 30s or 48h"
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[resource.QuantityValue]():
		return "a quantity such as 512Mi"
	}
	switch t.Kind() {
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.String:
		return "text; put a number in quotes"
	case reflect.Float32, reflect.Float64:
		return "a number, without quotes"
	case reflect.Slice:
		return "a list, in brackets or with a dash before each item"
	case reflect.Struct, reflect.Map:
		return `a set of "key: value" fields`
	}
	return fmt.Sprintf("a whole number (%s), without quotes", t.Kind())
}
