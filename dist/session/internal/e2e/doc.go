// Package e2e tests remote graph execution against servers that are real processes.
package e2e
