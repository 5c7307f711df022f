// Package bench measures the built plugin against a real API server and against dumps, and holds the two to the same
// bytes. "make bench" runs the benchmarks, and docs/development/performance.md has their method and figures.
package bench
