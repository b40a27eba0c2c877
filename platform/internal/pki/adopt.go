package pki

import (
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Adopt returns a new key file with the keys in dir, which is laid out as
// kubeadm's or furyctl's is. The pairs that dir lacks altogether are generated.
func Adopt(dir fs.FS) ([]byte, error) {
	read := func(name string) ([]byte, error) {
		content, err := fs.ReadFile(dir, name)
		if errors.Is(err, fs.ErrNotExist) {
			content, err = fs.ReadFile(dir, path.Join("master", name))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return content, err
	}
	brought := map[string]string{}
	for public, private := range map[string]string{
		"ca.crt": "ca.key", "front-proxy-ca.crt": "front-proxy-ca.key", "etcd/ca.crt": "etcd/ca.key", "sa.pub": "sa.key",
	} {
		publicPEM, publicErr := read(public)
		privatePEM, privateErr := read(private)
		switch err := errors.Join(publicErr, privateErr); {
		case err != nil:
			return nil, err
		case publicPEM == nil && privatePEM == nil:
			continue
		case publicPEM == nil || privatePEM == nil:
			return nil, fmt.Errorf("the directory has only one of %s and %s", public, private)
		}
		check := checkAuthority
		if public == "sa.pub" {
			check = checkPair
		}
		if err := check(publicPEM, privatePEM); err != nil {
			return nil, fmt.Errorf("%s and %s: %w", public, private, err)
		}
		brought[public], brought[private] = string(publicPEM), string(privatePEM)
	}
	if len(brought) == 0 {
		return nil, errors.New("the directory has none of ca.crt, front-proxy-ca.crt, etcd/ca.crt and sa.pub")
	}
	return generate(brought)
}

func checkAuthority(certificate, key []byte) error {
	switch pair, err := tls.X509KeyPair(certificate, key); {
	case err != nil:
		return err
	case !pair.Leaf.IsCA:
		return errors.New("the certificate is not a CA certificate")
	case time.Now().After(pair.Leaf.NotAfter):
		return fmt.Errorf("the certificate expired on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return nil
}

func checkPair(publicPEM, privatePEM []byte) error {
	public, publicErr := keyutil.ParsePublicKeysPEM(publicPEM)
	private, privateErr := keyutil.ParsePrivateKeyPEM(privatePEM)
	if err := errors.Join(publicErr, privateErr); err != nil {
		return err
	}
	signer, signs := private.(crypto.Signer)
	if !signs {
		return errors.New("the private key is of a kind that cannot sign")
	}
	if own, ok := signer.Public().(interface{ Equal(crypto.PublicKey) bool }); !ok || !own.Equal(public[0]) {
		return errors.New("the public key does not match the private key")
	}
	return nil
}
