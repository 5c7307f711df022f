package cli

import (
	"os"
	"runtime/debug"
)

func collectorIsTuned() bool { return os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" }

// limitMemory has the collector work harder as the program nears 1 GiB, within which a file at any limit must be read.
// By default garbage may take as much again as what is in use.
func limitMemory() {
	if !collectorIsTuned() {
		debug.SetMemoryLimit(850 << 20)
	}
}

// spareMemory trades time for memory from here on. It is for a large file whose rows stay to the end.
func spareMemory() {
	if !collectorIsTuned() {
		debug.SetGCPercent(5)
	}
}
