package pki

import (
	"k8s.io/client-go/util/cert"

	"github.com/pilotlight/pilotlight/inventory"
)

// AppendDescribed adds the first certificate in a PEM text to a list, if there is one.
func AppendDescribed(list []inventory.Certificate, name, text string) []inventory.Certificate {
	parsed, err := cert.ParseCertsPEM([]byte(text))
	if err != nil {
		return list
	}
	return append(list, inventory.Certificate{Name: name, NotBefore: parsed[0].NotBefore, NotAfter: parsed[0].NotAfter})
}

// Authorities lists the certificates that sign the cluster's others.
func (k *Keys) Authorities() []inventory.Certificate {
	all := AppendDescribed(nil, "Kubernetes authority", k.files["ca.crt"])
	all = AppendDescribed(all, "etcd authority", k.files["etcd/ca.crt"])
	return AppendDescribed(all, "front-proxy authority", k.files["front-proxy-ca.crt"])
}
