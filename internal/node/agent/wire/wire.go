// Package wire is the protocol between the programs and the agent on a node: one JSON request on standard input, one
// JSON reply on standard output. Every operation is safe to repeat, since a reply can be lost.
package wire

import "encoding/json"

const (
	// Version changes whenever an older agent would misread a request.
	Version = 3
	// Dir is the emptyDir that holds the agent in our pods.
	Dir = "/commatrix"
	// Path is the agent in our pods.
	Path = Dir + "/agent"
	// HostRoot is the node's root directory in a debug pod.
	HostRoot = "/host"
)

// Idle is the script of our pods' own process, whose $0 is the pod's name and whose $1 is Dir. It writes that name to
// the log, then waits on a standard input that stays open, so that the image needs no sleep. SIGURG, which no process
// minds, makes it become the agent, as the keeper of what must last longer than an exec. The kubelet would turn "$$"
// into "$".
const Idle = `trap 'exit 0' TERM; trap 'exec "$1/agent" ` + KeeperArg + `' URG; echo ${$} >"$1/` + KeeperPID + `"; ` +
	`echo "$0 started"; read -r _`

// KeeperArg starts the agent as the keeper, and KeeperPID is the file in which Idle says which process it is.
const (
	KeeperArg = "keep"
	KeeperPID = "keeper.pid"
)

// Op names an operation, and carries the types of its argument and its result.
type Op[In, Out any] string

// Request is what the agent reads.
type Request struct {
	Version int    `json:"version"`
	Op      string `json:"op"`
	// Root, unless empty, is the directory that the agent enters as its root before it works on the firewall.
	Root     string          `json:"root,omitempty"`
	Argument json.RawMessage `json:"argument"`
}

// Reply is what the agent writes.
type Reply struct {
	Error  string          `json:"error,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}

// Nothing is the argument or the result of an operation that has none.
type Nothing struct{}

// The operations on the agent itself.
const (
	// Digest returns the SHA-256 of the agent's file, in hex.
	Digest Op[Nothing, string] = "digest"
	// Share copies the agent into Dir of the container with the given ID, on the same node. That container then needs
	// neither privileges nor a chmod.
	Share Op[string, Nothing] = "share"
)
