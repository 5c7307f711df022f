package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

const (
	forwardTimeout = 30 * time.Second
	maxGreeting    = 1024
)

// ReadThroughPortForward forwards a local port to a pod's port, connects to it, and returns what the pod sends before
// it closes the connection.
func (c *Client) ReadThroughPortForward(ctx context.Context, pod *corev1.Pod, port uint16) (string, error) {
	address := c.podRequest(pod, "portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return "", err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.Config)
	if err != nil {
		return "", err
	}
	dialer := portforward.NewFallbackDialerForStreaming(websocket,
		spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address), needsSPDY)

	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	ready, ended := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddressesForStreaming(
		dialer, []string{"127.0.0.1"}, []string{fmt.Sprintf("0:%d", port)}, ctx.Done(), ready, io.Discard, io.Discard)
	if err != nil {
		return "", err
	}
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
		return readForwarded(ctx, forwarder)
	case err = <-ended:
	case <-ctx.Done():
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	return "", &StreamError{fmt.Errorf("port-forward to pod %s: %w", pod.Name, err)}
}

func readForwarded(ctx context.Context, forwarder *portforward.PortForwarder) (string, error) {
	ports, err := forwarder.GetPorts()
	if err != nil {
		return "", err
	}
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(ports[0].Local))))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	greeting, err := io.ReadAll(io.LimitReader(conn, maxGreeting))
	return string(greeting), err
}
