package record

import (
	"encoding/binary"
	"hash/crc32"
)

// A server can give a stored record another generation without understanding it. The
// generation is a varint from the second byte on, so its low bits have fixed places. And a
// CRC is linear: flipping a bit of the record always flips the same bits of its checksum.

// LowBits is how many bits of a generation may be changed so. Each byte holds seven.
const LowBits = 14

// GenerationRange returns the generations, g among them, that differ only in their
// LowBits and take as many bytes. In the last, all the bits that differ are set.
func GenerationRange(g uint64) (first, last uint64) {
	const oneByte, low = 1<<7 - 1, 1<<LowBits - 1
	if g <= oneByte {
		return 1, oneByte
	}
	return max(g&^low, oneByte+1), g | low
}

// AppendFlips appends the checksum of a stored record, and then, for each of the LowBits
// of its generation, the bits of that checksum that flip with it.
func AppendFlips(dst []int32, stored []byte) []int32 {
	body := stored[:len(stored)-crc32.Size]
	dst = append(dst, int32(binary.BigEndian.Uint32(stored[len(body):])))
	sum := crc32.Checksum(body, castagnoli)
	for i := range LowBits {
		body[1+i/7] ^= 1 << (i % 7)
		dst = append(dst, int32(sum^crc32.Checksum(body, castagnoli)))
		body[1+i/7] ^= 1 << (i % 7)
	}
	return dst
}
