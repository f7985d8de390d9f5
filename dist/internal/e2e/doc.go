// Package e2e tests the trainer command as real processes on loopback. It has no
// code of its own. The longest tests run only with the flag -long.
package e2e
