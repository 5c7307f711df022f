// Package integration tests the built programs on the lab. Each top-level test has a cluster of its own, and its
// subtests leave that cluster as they found it, so any of them can be run alone.
package integration
