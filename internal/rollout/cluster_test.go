package rollout

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

// cluster is an API server on loopback, with any node that is asked for, and agents that only remember their table.
// The real client, exec protocol, debug pods and upload lie between it and the Rollout.
type cluster struct {
	mu     sync.Mutex
	pods   map[string]*corev1.Pod
	agents map[string][]byte
	tables map[string]string
	// history holds what each node was asked, and faults what goes wrong, once, at "node op".
	history map[string][]string
	faults  map[string]error
}

// errLostReply is the fault of an operation that is carried out, and whose reply does not arrive.
var errLostReply = errors.New("lost")

func newRollout(t *testing.T, rules map[string]string, faults map[string]error) (*Rollout, *cluster) {
	t.Helper()
	c := &cluster{
		pods: map[string]*corev1.Pod{}, agents: map[string][]byte{}, tables: map[string]string{},
		history: map[string][]string{}, faults: faults,
	}
	mux := http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer(r))
		})
	}
	const pods = "/api/v1/namespaces/{namespace}/pods"
	route("GET /api/v1/nodes/{name}", func(*http.Request) any {
		return corev1.Node{Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo:   corev1.NodeSystemInfo{Architecture: "amd64"},
		}}
	})
	route("POST "+pods, c.startPod)
	route("GET "+pods+"/{name}", func(r *http.Request) any { return c.pods[r.PathValue("name")] })
	mux.HandleFunc("GET "+pods+"/{name}/exec", c.exec)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	config := &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
	fleet := debugpod.New(&kube.Client{Interface: kubernetes.NewForConfigOrDie(config), Config: config}, "image")
	return &Rollout{Agents: remote.New(fleet, writeAgent(t)), Rules: rules, ConfirmWithin: time.Minute}, c
}

func writeAgent(t *testing.T) string {
	t.Helper()
	header, err := binary.Append(nil, binary.LittleEndian, elf.Header64{
		Ident:   [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
	})
	path := filepath.Join(t.TempDir(), "agent")
	if err := errors.Join(err, os.WriteFile(path, header, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func (c *cluster) startPod(r *http.Request) any {
	var pod corev1.Pod
	_ = json.NewDecoder(r.Body).Decode(&pod)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: "192.0.2.1"}},
		ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
	}
	c.pods[pod.Name] = &pod
	return pod
}

func (c *cluster) exec(w http.ResponseWriter, r *http.Request) {
	const stdin, stdout, status = 0, 1, 3
	read, write := wsstream.ReadChannel, wsstream.WriteChannel
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
		"v5.channel.k8s.io": {Binary: true, Channels: []wsstream.ChannelType{read, write, write, write, read}},
	})
	_, streams, err := conn.Open(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	input, _ := io.ReadAll(streams[stdin])

	c.mu.Lock()
	defer c.mu.Unlock()
	var request wire.Request
	if node := c.pods[r.PathValue("name")].Spec.NodeName; r.URL.Query().Get("command") != wire.Path {
		c.agents[node] = input
	} else if json.Unmarshal(input, &request) == nil {
		result, err := c.answer(node, request)
		var reply wire.Reply
		if reply.Result, _ = json.Marshal(result); err != nil {
			reply.Error = err.Error()
		}
		if !errors.Is(err, errLostReply) {
			_ = json.NewEncoder(streams[stdout]).Encode(reply)
		}
	}
	_, _ = io.WriteString(streams[status], `{"status": "Success"}`)
}

func (c *cluster) answer(node string, request wire.Request) (result any, err error) {
	if request.Op != string(wire.Digest) {
		c.history[node] = append(c.history[node], request.Op)
	}
	err = c.faults[node+" "+request.Op]
	delete(c.faults, node+" "+request.Op)
	if err != nil && !errors.Is(err, errLostReply) {
		return nil, err
	}
	switch request.Op {
	case string(wire.Digest):
		result = fmt.Sprintf("%x", sha256.Sum256(c.agents[node]))
	case string(wire.Load):
		var trial wire.Trial
		_ = json.Unmarshal(request.Argument, &trial)
		c.tables[node] = trial.Rules
	case string(wire.List):
		listings := wire.Listings{Live: c.tables[node]}
		_ = json.Unmarshal(request.Argument, &listings.Rendered)
		result = listings
	case string(wire.Remove):
		delete(c.tables, node)
	}
	return result, err
}

// String lists what each of the nodes a, b and m was asked, and which have a table.
func (c *cluster) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var nodes []string
	for _, node := range []string{"a", "b", "m"} {
		text := strings.Join(append([]string{node + ":"}, c.history[node]...), " ")
		if c.tables[node] != "" {
			text += " (loaded)"
		}
		nodes = append(nodes, text)
	}
	return strings.Join(nodes, "; ")
}
