package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lapse/lapse/clock"
)

// A node is one server.
type node struct {
	name      string
	raft      *raft.Raft
	state     *state
	transport *raft.InmemTransport
}

// A cluster is three nodes in one process. Its clock is lapse's: Raft has its own.
type cluster struct {
	clock  clock.Clock
	nodes  []*node
	leader *leader
}

func newCluster(ctx context.Context, clk clock.Clock) (*cluster, error) {
	c := &cluster{clock: clk}
	var members raft.Configuration
	for _, name := range []string{"a", "b", "c"} {
		address, transport := raft.NewInmemTransport(raft.ServerAddress(name))
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(name), Address: address})
		c.nodes = append(c.nodes, &node{name: name, transport: transport, state: &state{contents: contents{Jobs: map[string]job{}}}})
	}
	c.connect()
	for _, n := range c.nodes {
		if err := n.boot(members); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	if err := c.awaitLeader(ctx); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (n *node) boot(members raft.Configuration) (err error) {
	cfg := raft.DefaultConfig()
	cfg.LocalID, cfg.LogLevel = raft.ServerID(n.name), "off"
	store := raft.NewInmemStore()
	n.raft, err = raft.NewRaft(cfg, n.state, store, store, raft.NewInmemSnapshotStore(), n.transport)
	if err != nil {
		return err
	}
	return n.raft.BootstrapCluster(members.Clone()).Error()
}

// connect lets every node reach every other.
func (c *cluster) connect() {
	for _, from := range c.nodes {
		for _, to := range c.nodes {
			from.transport.Connect(to.transport.LocalAddr(), to.transport)
		}
	}
}

// handOver makes the leader pass the leadership on.
func (c *cluster) handOver(ctx context.Context) error {
	if err := errors.Join(c.leader.stepDown(), c.leader.raft.LeadershipTransfer().Error()); err != nil {
		return err
	}
	return c.awaitLeader(ctx)
}

// awaitLeader waits for a node to lead in a new term, and has it take over.
func (c *cluster) awaitLeader(ctx context.Context) error {
	var oldTerm uint64
	if c.leader != nil {
		oldTerm = c.leader.term
	}
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(5 * time.Millisecond) {
		for _, n := range c.nodes {
			if n.raft.CurrentTerm() <= oldTerm || n.raft.State() != raft.Leader {
				continue
			}
			l, err := n.takeOver(ctx, c.clock)
			if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipLost) {
				continue
			}
			c.leader = l
			return err
		}
	}
	return fmt.Errorf("no node has won an election after term %d", oldTerm)
}

func (c *cluster) close() (err error) {
	for _, n := range c.nodes {
		if n.raft != nil {
			err = errors.Join(err, n.raft.Shutdown().Error())
		}
	}
	return err
}
