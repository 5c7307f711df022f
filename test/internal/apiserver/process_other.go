//go:build !linux

package apiserver

import "os/exec"

func endWithParent(*exec.Cmd) {}
