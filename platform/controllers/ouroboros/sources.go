package ouroboros

import (
	"cmp"
	"context"
	"errors"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/pilotlight/pilotlight/platform/internal/watched"
)

var gatewayAPI = schema.GroupVersion{Group: "gateway.networking.k8s.io", Version: "v1"}

type gateway struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		GatewayClassName string `json:"gatewayClassName"`
		Listeners        []struct {
			Hostname string `json:"hostname"`
		} `json:"listeners"`
	} `json:"spec"`
}

type httpRoute struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Hostnames  []string `json:"hostnames"`
		ParentRefs []struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"parentRefs"`
	} `json:"spec"`
}

// sources are the objects that name hosts. Those of the Gateway API are nil unless it is turned on.
type sources struct {
	Settings
	ingresses *watched.Kind[networkingv1.Ingress]
	gateways  *watched.Kind[gateway]
	routes    *watched.Kind[httpRoute]
}

func watchSources(ctx context.Context, s Settings, typed kubernetes.Interface, loose dynamic.Interface, changed func(string)) sources {
	all := watched.Options{Changed: changed}
	found := sources{Settings: s, ingresses: watched.Start[networkingv1.Ingress](ctx, typed.NetworkingV1().Ingresses(""), all)}
	if s.GatewayAPI.Enabled {
		found.gateways = watched.Start[gateway](ctx, loose.Resource(gatewayAPI.WithResource("gateways")), all)
		found.routes = watched.Start[httpRoute](ctx, loose.Resource(gatewayAPI.WithResource("httproutes")), all)
	}
	return found
}

func (s sources) gatewayAPIMissing() bool {
	return s.GatewayAPI.Enabled && (s.gateways.Missing() || s.routes.Missing())
}

var errNotListed = errors.New("the hosts have not been listed yet")

func (s sources) hosts() (hosts []host, err error) {
	if !s.ingresses.Known() || s.GatewayAPI.Enabled && (!s.gateways.Known() || !s.routes.Known()) {
		return nil, errNotListed
	}
	ingresses, err := s.ingresses.List("")
	for _, ingress := range ingresses {
		class := ingress.Annotations["kubernetes.io/ingress.class"]
		if ingress.Spec.IngressClassName != nil {
			class = *ingress.Spec.IngressClassName
		}
		if s.IngressClass != "" && class != s.IngressClass {
			continue
		}
		for _, rule := range ingress.Spec.Rules {
			hosts = append(hosts, host{name: rule.Host})
		}
		for _, tls := range ingress.Spec.TLS {
			for _, name := range tls.Hosts {
				hosts = append(hosts, host{name: name})
			}
		}
	}
	if err != nil || !s.GatewayAPI.Enabled {
		return hosts, err
	}
	more, err := s.gatewayHosts()
	return append(hosts, more...), err
}

func (s sources) gatewayHosts() (hosts []host, err error) {
	gateways, gatewaysErr := s.gateways.List("")
	routes, err := s.routes.List("")
	chosen := map[string]bool{}
	for _, g := range gateways {
		if s.GatewayClass != "" && g.Spec.GatewayClassName != s.GatewayClass {
			continue
		}
		chosen[g.Namespace+"/"+g.Name] = true
		for _, listener := range g.Spec.Listeners {
			hosts = append(hosts, host{listener.Hostname, true})
		}
	}
	for _, route := range routes {
		wanted := s.GatewayClass == ""
		for _, parent := range route.Spec.ParentRefs {
			wanted = wanted || chosen[cmp.Or(parent.Namespace, route.Namespace)+"/"+parent.Name]
		}
		for _, name := range route.Spec.Hostnames {
			if wanted {
				hosts = append(hosts, host{name, true})
			}
		}
	}
	return hosts, errors.Join(gatewaysErr, err)
}
