package network

import (
	"bytes"
	"io"
	"net"
	"testing"
)

func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// relayed returns the two ends of a connection through a relay.
func relayed(t *testing.T) (client, server *net.TCPConn) {
	t.Helper()
	front, back := listen(t), listen(t)
	go Relay(t.Context(), front, back.Addr().String())
	client, err := net.DialTCP("tcp4", nil, front.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	if server, err = back.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func sendAndClose(t *testing.T, from, to *net.TCPConn) {
	t.Helper()
	want := bytes.Repeat([]byte("0123456789"), 500_000)
	go func() {
		// A failure here shows as missing bytes.
		_, _ = from.Write(want)
		_ = from.CloseWrite()
	}()
	if got, err := io.ReadAll(to); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("received %d of %d bytes (%v)", len(got), len(want), err)
	}
}

func TestRelayPassesHalfCloses(t *testing.T) {
	t.Run("client first", func(t *testing.T) {
		client, server := relayed(t)
		sendAndClose(t, client, server)
		sendAndClose(t, server, client)
	})
	t.Run("server first", func(t *testing.T) {
		client, server := relayed(t)
		sendAndClose(t, server, client)
		sendAndClose(t, client, server)
	})
}

func TestRelayEndsTheClientWhenTheServerResets(t *testing.T) {
	client, server := relayed(t)
	_, _ = server.SetLinger(0), server.Close()
	if n, err := client.Read(make([]byte, 1)); err == nil {
		t.Errorf("read %d bytes from a dead server", n)
	}
}
