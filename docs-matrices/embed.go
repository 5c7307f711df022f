// Package docsmatrices embeds the documented matrices. It is not public API: read them through the programs.
//
// No matrix is published for Azure or vSphere from release 4.18 on. Their own rows come from the manifests of the
// platforms' operators, and some are optional for these reasons: a Service names 10258, which the cloud controller
// manager does not serve; Azure's CSI pods declare 10300 and 10302, and bind them to loopback; and a vSphere cluster
// behind its user's load balancer may lack keepalived, CoreDNS and haproxy. The CSI controllers of both are on the pod
// network, and have no rows.
package docsmatrices

import "embed"

// Files holds one "<platform>-<topology>.csv" for each kind of cluster that has a document, and "microshift.csv".
//
//go:embed *.csv
var Files embed.FS
