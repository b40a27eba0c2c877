// Package componentconfig holds free-form settings to the types of the
// Kubernetes component that reads them. kubeadm only logs a field that it does
// not know, and fails on a wrong type when the machine is already installed.
package componentconfig

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsapi "k8s.io/component-base/logs/api/v1"
	kubeproxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// RequiredCipherSuite is the one that HTTP/2 insists on with the cluster's RSA certificates.
const RequiredCipherSuite = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"

// KubeletFieldSince names the series that brought each field which the oldest
// supported kubelet lacks. The types that are linked are the newest series'.
// kube-proxy's have not changed since 1.33, and neither has lost a field.
var KubeletFieldSince = map[string]string{
	"memoryReservationPolicy": "1.36",
	"tlsCurvePreferences":     "1.36",
	"defaultPodSysctls":       "1.37",
}

// CheckKubelet finds the names and types that a KubeletConfiguration does not have.
func CheckKubelet(fields map[string]any) []yamldoc.Fault {
	return check("", fields, reflect.TypeFor[kubelet.KubeletConfiguration]())
}

// CheckKubeProxy is [CheckKubelet] for a KubeProxyConfiguration.
func CheckKubeProxy(fields map[string]any) []yamldoc.Fault {
	return check("", fields, reflect.TypeFor[kubeproxy.KubeProxyConfiguration]())
}

func check(path string, value any, t reflect.Type) (faults []yamldoc.Fault) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	parsesItself := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())

	switch {
	case isMap && t.Kind() == reflect.Struct && !parsesItself:
		known := yamldoc.StructOf(t)
		for name, field := range collect.InOrder(fields) {
			if i := slices.Index(known.Names, name); i >= 0 {
				faults = append(faults, check(yamldoc.Key(path, name), field, known.Fields[i].Type)...)
			} else {
				faults = append(faults, yamldoc.Fault{Path: yamldoc.Key(path, name), Message: unknown(name, t)})
			}
		}
	case isMap && t.Kind() == reflect.Map:
		for name, field := range collect.InOrder(fields) {
			faults = append(faults, check(yamldoc.Key(path, name), field, t.Elem())...)
		}
	case isList && t.Kind() == reflect.Slice:
		for i, item := range items {
			faults = append(faults, check(yamldoc.Item(path, i), item, t.Elem())...)
		}
	case decode(value, reflect.New(t).Interface()) != nil:
		faults = append(faults, yamldoc.Fault{Path: path, Message: "must be " + describe(t)})
	}
	return faults
}

// decode goes by way of JSON, as kubeadm does. It lays value over what into has.
func decode(value, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func unknown(name string, t reflect.Type) string {
	advice := "see kubernetes.io/docs/reference/config-api"
	if meant := yamldoc.Closest(name, yamldoc.StructOf(t).Names); meant != "" {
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
