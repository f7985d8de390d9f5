package launch

import "syscall"

// attributes keep a terminal's Ctrl-C from reaching a child before the launcher
// decides, and kill the child if the launcher dies.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
