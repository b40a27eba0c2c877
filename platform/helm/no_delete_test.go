package helm

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func TestTheSystemNamespaceIsDeletedOnlyWithoutItsLabel(t *testing.T) {
	c, ctx := newPushTarget(t), t.Context()
	c.push(pushOptions(), true)
	namespaces := c.client.CoreV1().Namespaces()
	dryDelete := func(name string) error {
		return namespaces.Delete(ctx, name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	}
	apitest.Eventually(t, func() error {
		const nextStep = "kubectl label namespace cozy-system platform.cozystack.io/no-delete-"
		if err := dryDelete("cozy-system"); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), nextStep) {
			return fmt.Errorf("the delete was not refused: %w", err)
		}
		return nil
	})

	_, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}, metav1.CreateOptions{})
	c.must(err)
	c.must(dryDelete("team"))

	unlabel := `{"metadata": {"labels": {"platform.cozystack.io/no-delete": null}}}`
	_, err = namespaces.Patch(ctx, "cozy-system", types.MergePatchType, []byte(unlabel), metav1.PatchOptions{})
	c.must(err)
	c.must(namespaces.Delete(ctx, "cozy-system", metav1.DeleteOptions{}))
}
