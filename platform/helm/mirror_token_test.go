package helm

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheMirrorsTokenReachesTheOperatorInASecret(t *testing.T) {
	c, options := newPushTarget(t), pushOptions()
	options.MirrorToken = "hunter2"
	c.push(options, true)
	deployment, err := c.client.AppsV1().Deployments("cozy-system").Get(c.Context(), "package-operator", metav1.GetOptions{})
	c.must(err)
	var token string
	for _, env := range deployment.Spec.Template.Spec.Containers[0].Env {
		if env.Name == "PILOTLIGHT_MIRROR_TOKEN" {
			secret, err := c.client.CoreV1().Secrets("cozy-system").Get(c.Context(), env.ValueFrom.SecretKeyRef.Name, metav1.GetOptions{})
			c.must(err)
			token = string(secret.Data[env.ValueFrom.SecretKeyRef.Key])
		}
	}
	if token != options.MirrorToken || strings.Contains(deployment.String(), token) {
		t.Errorf("the operator gets %q from %s", token, deployment)
	}
}
