//go:build !linux

package transport

import "google.golang.org/grpc/credentials"

func stayAwake() {}

func unpaced(c credentials.TransportCredentials) credentials.TransportCredentials { return c }
