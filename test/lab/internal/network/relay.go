package network

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"sync"
	"time"
)

const (
	dialTimeout = 5 * time.Second
	acceptPause = 100 * time.Millisecond
)

// Relay joins each connection that the listener accepts to a new one to target, until ctx ends.
func Relay(ctx context.Context, listener *net.TCPListener, target string) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Running out of descriptors passes, and must not end the process that holds the switch.
			log.Print(err)
			time.Sleep(acceptPause)
			continue
		}
		go forward(ctx, client, target)
	}
}

func forward(ctx context.Context, client *net.TCPConn, target string) {
	defer func() { _ = client.Close() }()
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target)
	if err != nil {
		log.Print(err)
		// A reset is the nearest thing to the refusal that a direct client would have got.
		_ = client.SetLinger(0)
		return
	}
	server := conn.(*net.TCPConn)
	defer func() { _ = server.Close() }()

	var directions sync.WaitGroup
	directions.Go(func() { pass(server, client) })
	directions.Go(func() { pass(client, server) })
	directions.Wait()
}

// pass copies one direction. Its clean end leaves the other direction open; a broken one ends both.
func pass(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		_, _ = to.Close(), from.Close()
		return
	}
	_ = to.CloseWrite() // If the peer is gone, the other direction finds out.
}
