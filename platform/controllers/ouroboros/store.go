package ouroboros

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// store is the key of a ConfigMap in kube-system that holds the rules.
type store struct {
	client    kubernetes.Interface
	name, key string
}

const corefileKey = "Corefile"

func (s Settings) store(client kubernetes.Interface) store {
	if s.Mode == "coredns-import" {
		return store{client, "coredns-custom", "ouroboros.override"}
	}
	return store{client, "coredns", corefileKey}
}

// put makes rules the stored ones, and returns the key's text from before.
func (s store) put(ctx context.Context, rules []string) (old string, changed bool, err error) {
	configMaps := s.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := configMaps.Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		old = current.Data[s.key]
		text, err := s.render(old, rules)
		if changed = err == nil && text != old; !changed {
			return err
		}
		_, err = configMaps.Patch(ctx, s.name, types.MergePatchType, s.patch(current, text), metav1.PatchOptions{FieldManager: "ouroboros"})
		return err
	})
	if err != nil {
		return old, false, fmt.Errorf("%s of ConfigMap kube-system/%s: %w", s.key, s.name, err)
	}
	return old, changed, nil
}

func (s store) render(old string, rules []string) (string, error) {
	switch {
	case s.key == corefileKey:
		return withBlock(old, rules)
	case len(rules) == 0:
		return "", nil
	}
	return strings.Join(rules, "\n") + "\n", nil
}

// patch sets or removes the one key, unless the ConfigMap has changed since it was read.
func (s store) patch(read *corev1.ConfigMap, text string) []byte {
	value := &text
	if text == "" {
		value = nil
	}
	patch, _ := json.Marshal(struct {
		Metadata metav1.ObjectMeta  `json:"metadata"`
		Data     map[string]*string `json:"data"`
	}{metav1.ObjectMeta{ResourceVersion: read.ResourceVersion}, map[string]*string{s.key: value}})
	return patch
}
