//go:build linux

package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/remotecommand"
)

// requestTimeout keeps a request to an API server that is going away from using up a whole wait.
const requestTimeout = 10 * time.Second

// client talks to the API server through the relay.
type client struct {
	*kubernetes.Clientset
	config *rest.Config
}

func (c Cluster) connect() (client, error) {
	// Not BuildConfigFromFlags, which falls back to in-cluster credentials.
	kubeconfig, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return client{}, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return client{}, fmt.Errorf("%s: %w", c.Kubeconfig, err)
	}
	config.Timeout, config.QPS, config.WarningHandler = requestTimeout, -1, rest.NoWarnings{}
	clientset, err := kubernetes.NewForConfig(config)
	return client{clientset, config}, err
}

// API returns a client that reaches the API server from the machine.
func (c Cluster) API() (kubernetes.Interface, error) {
	api, err := c.connect()
	return api.Clientset, err
}

// Create creates the objects of a YAML stream, in order, each with its status if it has one.
func (c Cluster) Create(ctx context.Context, manifest []byte) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	return api.create(ctx, manifest)
}

func (c client) create(ctx context.Context, manifest []byte) error {
	api, err := dynamic.NewForConfig(c.config)
	if err != nil {
		return err
	}
	documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), len(manifest))
	for {
		var object unstructured.Unstructured
		if err := documents.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(object.Object) == 0 {
			continue
		}
		// The guess is right for every kind in the lab's manifests, and saves a discovery.
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		if err := createWithStatus(ctx, api.Resource(resource).Namespace(object.GetNamespace()), &object); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func createWithStatus(ctx context.Context, api dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	created, err := api.Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	status, has := object.Object["status"]
	if err != nil || !has {
		return err
	}
	created.Object["status"] = status
	_, err = api.UpdateStatus(ctx, created, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsNotFound(err) {
		return nil // The kind has no status subresource, so it was created whole.
	}
	return err
}

// exec runs a program in a pod of the default namespace and returns its standard output.
func (c client) exec(ctx context.Context, pod string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	url := c.CoreV1().RESTClient().Post().Namespace(metav1.NamespaceDefault).Resource("pods").Name(pod).
		SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Command: args, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(c.config, "GET", url.String())
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); err != nil {
		if ctx.Err() == nil { // Otherwise the stream may still be writing.
			err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
		}
		return "", fmt.Errorf("pod %s: %s: %w", pod, strings.Join(args, " "), err)
	}
	return stdout.String(), nil
}
