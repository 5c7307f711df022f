package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
)

// A server is a child process that inherits its sockets and a locked file. It ends when that file is deleted, and the
// lock tells when it has, so no process is ever signalled.
const (
	backgroundArg = "serve-in-background"
	lockFD        = 3
	lockInterval  = 50 * time.Millisecond
)

func serve(ctx context.Context, server wire.Server) (uint16, error) {
	if _, err := stop(ctx, server.Name); err != nil {
		return 0, err
	}
	err := errors.New("no port was offered")
	for _, port := range server.Ports {
		var sockets []*os.File
		if sockets, err = bind(ctx, server.Addresses, port); err == nil {
			return port, detach(ctx, server, sockets)
		}
		for _, socket := range sockets {
			_ = socket.Close()
		}
	}
	return 0, fmt.Errorf("no free port for a server: %w", err)
}

// bind returns a TCP and a UDP socket for each address. A UDP socket that is bound to one address replies from it,
// which one on all addresses need not.
func bind(ctx context.Context, addresses []netip.Addr, port uint16) (sockets []*os.File, err error) {
	keep := func(socket io.Closer, err error) error {
		if err != nil {
			return err
		}
		defer socket.Close()
		file, err := socket.(interface{ File() (*os.File, error) }).File()
		sockets = append(sockets, file)
		return err
	}
	hosts := []string{""}
	if len(addresses) > 0 {
		hosts = nil
	}
	for _, address := range addresses {
		hosts = append(hosts, address.String())
	}
	var config net.ListenConfig
	for _, host := range hosts {
		address := net.JoinHostPort(host, strconv.Itoa(int(port)))
		err = errors.Join(err, keep(config.Listen(ctx, "tcp", address)), keep(config.ListenPacket(ctx, "udp", address)))
	}
	return sockets, err
}

func detach(ctx context.Context, server wire.Server, sockets []*os.File) error {
	program, path, err := lockPath(server.Name)
	if err != nil {
		return err
	}
	lock, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	server.Ports = nil
	encoded, err := json.Marshal(server)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, backgroundArg, string(encoded))
	cmd.ExtraFiles = append([]*os.File{lock}, sockets...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func serveInBackground(encoded string) error {
	var server wire.Server
	if err := json.Unmarshal([]byte(encoded), &server); err != nil {
		return err
	}
	for i := range max(len(server.Addresses), 1) {
		tcp, udp := os.NewFile(uintptr(lockFD+1+2*i), "tcp"), os.NewFile(uintptr(lockFD+2+2*i), "udp")
		listener, tcpErr := net.FileListener(tcp)
		conn, udpErr := net.FilePacketConn(udp)
		if err := errors.Join(tcpErr, udpErr, tcp.Close(), udp.Close()); err != nil {
			return err
		}
		// Closed before the process ends and the lock goes, so that whoever gets the lock finds the ports free.
		defer listener.Close()
		defer conn.Close()
		go answerTCP(listener, server.Greeting)
		go answerUDP(conn, server.Greeting)
	}
	for end := time.Now().Add(server.Lifetime); time.Now().Before(end); time.Sleep(lockInterval) {
		var lock syscall.Stat_t
		if err := syscall.Fstat(lockFD, &lock); err != nil || lock.Nlink == 0 {
			return err
		}
	}
	return nil
}

func answerTCP(listener net.Listener, greeting string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, greeting) // the client reports what it did not get
		_ = conn.Close()
	}
}

func answerUDP(conn net.PacketConn, greeting string) {
	buffer := make([]byte, maxGreeting)
	for {
		_, client, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		_, _ = conn.WriteTo([]byte(greeting), client)
	}
}

func stop(_ context.Context, name string) (wire.Nothing, error) {
	_, path, err := lockPath(name)
	if err != nil {
		return wire.Nothing{}, err
	}
	lock, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return wire.Nothing{}, nil
	}
	if err != nil {
		return wire.Nothing{}, err
	}
	defer lock.Close()
	if err := os.Remove(path); err != nil {
		return wire.Nothing{}, err
	}
	return wire.Nothing{}, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
}

func lockPath(name string) (program, lock string, err error) {
	program, err = os.Executable()
	return program, filepath.Join(filepath.Dir(program), filepath.Base(name)+".lock"), err
}
