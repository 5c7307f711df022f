//go:build tools

// Package upstream pins the release of Kubernetes whose e2e tests run on the lab. It is a module of its own, so that
// the product does not depend on it. build.sh builds it.
package upstream

// The import keeps "go mod tidy" from dropping what e2e.test needs.
import _ "k8s.io/kubernetes/test/e2e"
