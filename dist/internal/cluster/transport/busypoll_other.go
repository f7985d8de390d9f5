//go:build !linux

package transport

import "net"

// Polling only makes Linux faster. Other systems go without it.

func busyPoll() {}

func noteConnection(net.Conn) {}
