// Package firewall is rules on nodes, from the decision to the proof.
//
// Imports: pkg, the leaves, and the stages judge, openshift, node and source.
package firewall
