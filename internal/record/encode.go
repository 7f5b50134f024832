package record

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/lapse/lapse/retention"
)

// Version is the newest format. Append writes the oldest that can hold a record.
const Version = 2

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the key too, so that a record is valid under no other.
func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
}

// Append appends the stored form of r to dst. The value of r is a []byte, or nil.
func Append(dst []byte, r *Record) []byte { return new(Encoder).Append(dst, r) }

// An Encoder encodes records one after another. Like a [Decoder], it remembers the last policy.
// The zero Encoder is ready to use.
type Encoder struct {
	policy retention.Policy
	text   string // of policy
	key    []byte // room to convert one in
}

// Append does what the package's [Append] does.
func (enc *Encoder) Append(dst []byte, r *Record) []byte {
	if !r.Policy.Equal(enc.policy) {
		enc.policy, enc.text = r.Policy, r.Policy.String()
	}
	w := writer{append(dst, 1)}
	w.uint(r.Generation)
	w.schedule(&r.Schedule)
	w.string(enc.text)
	for _, at := range &r.Marks.Builtin {
		w.instant(at)
	}
	w.int(len(r.Marks.Named))
	for _, m := range r.Marks.Named {
		w.string(string(m.Name))
		w.instant(m.At)
	}
	w.delivery(&r.Delivery)
	w.bool(r.Tied != nil)
	if r.Tied != nil {
		w.ties(r.Tied)
	}
	value, _ := r.Value.([]byte)
	w.int(len(value))
	w.buf = append(w.buf, value...)
	if needsAdditions(r) {
		w.buf[len(dst)] = 2
		w.buf = appendAdditions(w.buf, r)
	}
	enc.key = append(enc.key[:0], r.Key...)
	return binary.BigEndian.AppendUint32(w.buf, checksum(enc.key, w.buf[len(dst):]))
}

type writer struct{ buf []byte }

func (w *writer) uint(n uint64) { w.buf = binary.AppendUvarint(w.buf, n) }
func (w *writer) int(n int)     { w.uint(uint64(n)) }

func (w *writer) bool(b bool) {
	if b {
		w.uint(1)
	} else {
		w.uint(0)
	}
}

func (w *writer) string(s string) {
	w.int(len(s))
	w.buf = append(w.buf, s...)
}

func (w *writer) strings(all []string) {
	w.int(len(all))
	for _, s := range all {
		w.string(s)
	}
}

func (w *writer) instant(at Instant) {
	w.buf = binary.AppendUvarint(binary.AppendUvarint(w.buf, uint64(at.Sec)), uint64(at.Nsec))
}

func (w *writer) schedule(s *Schedule) {
	w.instant(s.Wake)
	w.instant(s.Deadline)
	w.instant(s.DueAt)
	w.instant(s.Trying)
	w.uint(uint64(s.Early))
	w.uint(uint64(s.Late))
}

func (w *writer) delivery(d *Delivery) {
	w.instant(d.Forced)
	w.uint(d.Claims)
	w.uint(d.Claim.Life)
	w.uint(d.Claim.Run)
	w.string(string(d.Claim.Stage))
	w.instant(d.Claim.Lease)
	w.bool(d.Claim.Void)
	w.try(&d.Try)
}

func (w *writer) try(t *Try) {
	w.int(t.Attempts)
	w.instant(t.RetryAt)
	w.bool(t.GaveUp)
	w.string(t.LastError)
}

func (w *writer) ties(t *Ties) {
	w.string(t.NotBefore.String())
	w.strings(t.Holds)
	w.int(len(t.Stages))
	for i := range t.Stages {
		s := &t.Stages[i]
		w.string(string(s.Name))
		w.string(s.Policy.String())
		w.string(s.Before.String())
		w.bool(s.Required)
		w.instant(s.At)
		w.instant(s.Paused)
		w.try(&s.Try)
	}
	w.uint(uint64(t.Cascade))
	for kind := range t.Edges {
		w.strings(t.Edges[kind])
		w.int(t.Referrers[kind])
	}
	w.instant(t.OwnerExpired)
	w.instant(t.Drain.Since)
	w.uint(t.Drain.Order)
	w.uint(t.Drain.After)
	w.bool(t.Drain.Swept)
	w.bool(t.Drain.Ended)
}
