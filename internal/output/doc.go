// Package output turns a derived matrix into the files that the plugin generates and the suite keeps.
//
// Imports: pkg, the leaves, and the stages judge, openshift, node and source.
package output
