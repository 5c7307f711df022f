// Package lab runs a real kubeadm cluster in Linux namespaces, with no route out, no Docker and no image registry.
// It is the implementation of commatrix-lab, which docs/development/lab.md describes.
package lab
