package apiserver

import (
	"os/exec"
	"syscall"
)

// endWithParent leaves no server behind a test that times out or is killed.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
