// Command commatrix-lab runs a real Kubernetes cluster in Linux namespaces. See docs/lab.md.
package main
