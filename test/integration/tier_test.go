//go:build linux && !long

package integration

const longRun = false
