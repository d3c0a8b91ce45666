//go:build !cgo

package main

func visitC() {}
