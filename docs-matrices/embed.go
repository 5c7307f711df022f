// Package docsmatrices embeds the documented matrices. It is not public API: read them through the programs.
package docsmatrices

import "embed"

// Files holds one "<platform>-<topology>.csv" for each kind of cluster that has a document, and "microshift.csv".
//
//go:embed *.csv
var Files embed.FS
