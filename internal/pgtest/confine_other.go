//go:build !unix

package pgtest

import "syscall"

func confine(string) (*syscall.SysProcAttr, error) { return nil, errNotInstalled }
