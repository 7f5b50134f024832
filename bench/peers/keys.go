package main

import (
	"encoding/binary"
	"encoding/hex"
)

// The kinds of key.
const (
	uint64Keys = "uint64"
	stringKeys = "string"
)

var keyKinds = []string{uint64Keys, stringKeys}

// A keyspace turns distinct numbers into distinct, scattered keys.
type keyspace[K comparable] struct {
	// stored gives the keys of a fill. It allocates nothing, so that a key's
	// own bytes count against no contender.
	stored func(id int) K
	// fresh gives a key in memory of its own, as one from a request would be:
	// it cannot be matched with the stored key by address.
	fresh func(id int) K
}

// scatter is a bijection whose results look random.
func scatter(id int) uint64 {
	x := uint64(id+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

func uint64Space() keyspace[uint64] { return keyspace[uint64]{scatter, scatter} }

// stringSpace has n stored keys. They share one block, which costs the collector nothing.
func stringSpace(n int) keyspace[string] {
	const width = 16
	appendKey := func(b []byte, id int) []byte {
		var raw [width / 2]byte
		binary.BigEndian.PutUint64(raw[:], scatter(id))
		return hex.AppendEncode(b, raw[:])
	}
	b := make([]byte, 0, n*width)
	for id := range n {
		b = appendKey(b, id)
	}
	block := string(b)
	return keyspace[string]{
		stored: func(id int) string { return block[id*width : (id+1)*width] },
		fresh:  func(id int) string { return string(appendKey(make([]byte, 0, width), id)) },
	}
}
