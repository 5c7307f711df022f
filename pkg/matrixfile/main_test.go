package matrixfile_test

import (
	"cmp"
	"flag"
	"log"
	"os"
	"testing"
)

// TestMain gives the property tests the same cases on every run. RAPID_SEED or -rapid.seed picks others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
