package kubeadm

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/node"
)

// identityProvider returns the OIDC setting for a provider on loopback, and a token from it.
func identityProvider(t *testing.T) (setting, token string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys", "keys": [{"kty": "RSA", "e": "AQAB", "n": %q}]}`, r.Host,
			encode(key.N.Bytes()))
	}))
	t.Cleanup(provider.Close)

	claims := fmt.Sprintf(`{"iss": %q, "aud": "rack", "exp": %d, "email": "ops@example.com", "groups": ["system:masters"]}`, provider.URL,
		time.Now().Add(time.Hour).Unix())
	token = encode([]byte(`{"alg": "RS256"}`)) + "." + encode([]byte(claims))
	sum := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	must(t, err)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw})
	return fmt.Sprintf("oidc: {issuerURL: %q, clientID: rack, ca: %q}", provider.URL, ca), token + "." + encode(signature)
}

func TestTheSettingsTakeEffectOnARealAPIServer(t *testing.T) {
	oidc, token := identityProvider(t)
	m := withSetting(t, oidc+`
  audit: {}
  eventRateLimits: [{type: Server, qps: 1, burst: 1}]
  tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]`)
	step, err := m.Init(lifecycle.Founding{})
	must(t, err)
	step.Files[EncryptionFile] = EncryptionConfig(make([]byte, 32), true)
	host := node.Host{Root: t.TempDir()}
	for name, content := range step.Files {
		must(t, host.Write(protocol.KubernetesDir+name, content))
	}
	var flags []string
	for _, flag := range m.cluster().APIServer.ExtraArgs {
		if strings.HasPrefix(flag.Value, "/") {
			flag.Value = host.Path(flag.Value)
		}
		if flag.Name != "kubelet-certificate-authority" { // There is no kubelet, and no CA of ours.
			flags = append(flags, flag.Name+"="+flag.Value)
		}
	}
	api, etcdDir := apitest.StartWith(t, flags)
	client := kubernetes.NewForConfigOrDie(api)

	t.Run("encryption and audit", func(t *testing.T) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a-secret"}, StringData: map[string]string{"a": "the-plain-text"}}
		_, err := client.CoreV1().Secrets("kube-system").Create(t.Context(), secret, metav1.CreateOptions{})
		must(t, err)
		apitest.Eventually(t, func() error {
			stored, _ := os.ReadFile(etcdDir + "/member/snap/db")
			log, _ := os.ReadFile(host.Path(auditLogDir + "/audit.log"))
			if both := slices.Concat(stored, log); bytes.Contains(both, []byte("the-plain-text")) {
				t.Fatal("the Secret can be read")
			}
			if !bytes.Contains(stored, []byte("k8s:enc:secretbox")) || !bytes.Contains(log, []byte("a-secret")) {
				return errors.New("it is not both stored and logged")
			}
			return nil
		})
	})
	t.Run("OIDC", func(t *testing.T) {
		user := rest.AnonymousClientConfig(api)
		user.BearerToken = token
		apitest.Eventually(t, func() error {
			review, err := kubernetes.NewForConfigOrDie(user).AuthenticationV1().SelfSubjectReviews().Create(t.Context(),
				&authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
			if who := review.Status.UserInfo; err == nil && fmt.Sprint(who.Username, who.Groups) != "oidc:ops@example.com[oidc:system:masters system:authenticated]" {
				t.Fatalf("got %+v", who)
			}
			return err
		})
	})
	t.Run("event rate limits", func(t *testing.T) {
		apitest.Eventually(t, func() error {
			event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{GenerateName: "e"},
				InvolvedObject: corev1.ObjectReference{Namespace: "kube-system"}}
			if _, err := client.CoreV1().Events("kube-system").Create(t.Context(), event, metav1.CreateOptions{}); !apierrors.IsTooManyRequests(err) {
				return errors.Join(errors.New("no event is refused"), err)
			}
			return nil
		})
	})
	t.Run("cipher suites", func(t *testing.T) {
		for accepted, suites := range map[bool][]uint16{
			true:  {tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256},
			false: {tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384},
		} {
			settings, err := rest.TLSConfigFor(api)
			must(t, err)
			settings.MaxVersion, settings.CipherSuites = tls.VersionTLS12, suites
			conn, err := tls.Dial("tcp", strings.Trim(strings.TrimPrefix(api.Host, "https://"), "/"), settings)
			if err == nil {
				conn.Close()
			}
			if (err == nil) != accepted {
				t.Errorf("%x: got %v", suites, err)
			}
		}
	})
}
