package main

import (
	"errors"
	"fmt"
	"slices"
)

// A balancer is what the provider knows of one.
type balancer struct {
	certs    []string // sorted
	fallback string   // the default certificate, for clients that name no host
	setName  string
}

// A cloud stands for the provider of the balancers. It makes one change a call,
// and any call may fail. It is for one goroutine.
type cloud struct {
	balancers map[int]balancer
	fails     func() bool
	observe   func(step string, err error) // called after each step
}

var errThrottled = errors.New("throttled")

// step makes one change to balancer n, unless the change is refused or fails.
func (c *cloud) step(n int, what string, change func(*balancer) error) error {
	b, err := c.balancers[n], errThrottled
	if !c.fails() {
		b.certs = slices.Clone(b.certs)
		err = change(&b)
	}
	if err == nil {
		c.balancers[n] = b
	}
	c.observe(fmt.Sprintf("balancer %d: %s", n, what), err)
	return err
}

// add creates the balancer, if need be.
func (c *cloud) add(n int, cert string) error {
	return c.step(n, "add "+cert, func(b *balancer) error {
		if len(b.certs) >= maxCerts {
			return errors.New("too many certificates")
		}
		b.certs = set(b.certs, []string{cert})
		return nil
	})
}

func (c *cloud) setDefault(n int, cert string) error {
	return c.step(n, "default to "+cert, func(b *balancer) error {
		if !slices.Contains(b.certs, cert) {
			return errors.New("no such certificate")
		}
		b.fallback = cert
		return nil
	})
}

func (c *cloud) remove(n int, cert string) error {
	return c.step(n, "remove "+cert, func(b *balancer) error {
		if cert == b.fallback && len(b.certs) > 1 {
			return errors.New("it is the default")
		}
		b.certs = without(b.certs, []string{cert})
		return nil
	})
}

func (c *cloud) nameSet(n int, name string) error {
	return c.step(n, fmt.Sprintf("name the set %.8s", name), func(b *balancer) error {
		b.setName = name
		return nil
	})
}

// destroy counts "already deleted" as success.
func (c *cloud) destroy(n int) error {
	err := c.step(n, "delete", func(*balancer) error { return nil })
	if err == nil {
		delete(c.balancers, n)
	}
	return err
}
