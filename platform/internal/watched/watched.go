// Package watched keeps a controller's copy of one kind of object, whose CRD may
// not be installed yet.
package watched

import (
	"context"
	"errors"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"

	_ "github.com/pilotlight/pilotlight/platform/internal/quiet" // informers log through klog
)

// Client is one of client-go's for a resource, whose lists are of type L.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Kind holds objects as T, a struct that need have only the fields that matter.
type Kind[T any] struct {
	informer cache.SharedIndexInformer
	missing  atomic.Bool
}

// Options say what to watch, and whom to tell.
type Options struct {
	LabelSelector, FieldSelector string
	// Changed is called with an object's namespace, or with "" if the object has none or the kind has come or gone.
	Changed func(namespace string)
	// Failed, if set, is called when a list or a watch fails. That is retried in any case.
	Failed func(error)
}

// Signal wakes a loop once, however many changes come while the loop is busy.
type Signal chan struct{}

// NewSignal returns a signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise serves as [Options].Changed.
func (s Signal) Raise(string) {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Start watches what the selectors match until ctx ends.
func Start[T any, L runtime.Object](ctx context.Context, client Client[L], o Options) *Kind[T] {
	k := &Kind[T]{}
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = o.LabelSelector, o.FieldSelector
		return options
	}
	note := func(err error) {
		if missing := apierrors.IsNotFound(err); (missing || err == nil) && k.missing.Swap(missing) != missing {
			o.Changed("")
		}
	}
	k.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := client.List(ctx, narrow(options))
			note(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := client.Watch(ctx, narrow(options))
			note(err)
			return events, err
		},
	}, nil, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})

	notify := func(object any) {
		name, _ := cache.DeletionHandlingObjectToName(object)
		o.Changed(name.Namespace)
	}
	// These fail only on an informer that has been started.
	_ = k.informer.SetTransform(ctrlcache.TransformStripManagedFields())
	if o.Failed != nil {
		_ = k.informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { o.Failed(err) })
	}
	_, _ = k.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, object any) { notify(object) },
	})
	go k.informer.RunWithContext(ctx)
	return k
}

// Missing reports whether the API server does not serve the kind.
func (k *Kind[T]) Missing() bool { return k.missing.Load() }

// Known reports whether List can be relied on.
func (k *Kind[T]) Known() bool { return k.Missing() || k.informer.HasSynced() }

// List returns the objects of a namespace or, for "", all. They must not be changed.
func (k *Kind[T]) List(namespace string) ([]*T, error) {
	if k.Missing() {
		return nil, nil
	}
	var items []*T
	var failure error
	err := cache.ListAllByNamespace(k.informer.GetIndexer(), namespace, labels.Everything(), func(object any) {
		item, typed := object.(*T)
		if loose, ok := object.(*unstructured.Unstructured); ok && !typed {
			item = new(T)
			failure = errors.Join(failure, runtime.DefaultUnstructuredConverter.FromUnstructured(loose.Object, item))
		}
		items = append(items, item)
	})
	return items, errors.Join(err, failure)
}
