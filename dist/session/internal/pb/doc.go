// Package pb is the generated form of session.proto.
package pb

//go:generate buf generate
