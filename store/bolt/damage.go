package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

var errDamaged = errors.New("the file is damaged")

// catchDamage runs fn, which must call no code of the user's. On a damaged page
// bbolt panics, or faults on its memory map; catchDamage makes an error of both.
// This package's readers of pages panic likewise.
func catchDamage(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v", errDamaged, p)
		}
	}()
	return fn()
}

// The layout of bbolt's pages, in the machine's byte order.
const (
	pageFlags    = 8
	pageCount    = 10
	pageOverflow = 12
	pageHeader   = 16

	metaFreelist = 48
	metaTxID     = 64

	freelistFlag = 0x10
	longFreelist = 0xFFFF // as the count: the first element is the real one
	noFreelist   = math.MaxUint64
)

// checkFreelist checks the list of free pages as of tx. bbolt trusts it, and a
// panic while it opens a file for writing would leave the lock held for good.
func checkFreelist(tx *bbolt.Tx, file io.ReaderAt) error {
	order, pageSize := binary.NativeEndian, uint64(tx.DB().Info().PageSize)
	pages := uint64(tx.Size()) / pageSize
	damaged := fmt.Errorf("%w: its list of free pages cannot be read", errDamaged)

	metas := make([]byte, 2*pageSize)
	if _, err := file.ReadAt(metas, 0); err != nil {
		return err
	}
	if int(order.Uint64(metas[metaTxID:])) != tx.ID() {
		metas = metas[pageSize:]
	}
	id := order.Uint64(metas[metaFreelist:])
	if id == noFreelist {
		return nil
	}

	header := make([]byte, pageHeader)
	if _, err := file.ReadAt(header, int64(id*pageSize)); err != nil {
		return damaged
	}
	span := uint64(order.Uint32(header[pageOverflow:])) + 1
	if order.Uint64(header) != id || order.Uint16(header[pageFlags:]) != freelistFlag || id+span > pages {
		return damaged
	}
	list := make([]byte, span*pageSize-pageHeader)
	if _, err := file.ReadAt(list, int64(id*pageSize+pageHeader)); err != nil {
		return err
	}
	count := uint64(order.Uint16(header[pageCount:]))
	if count == longFreelist {
		count, list = order.Uint64(list), list[8:]
	}
	if count > uint64(len(list)/8) {
		return damaged
	}
	last := uint64(1) // pages 0 and 1 are never free
	for i := range count {
		free := order.Uint64(list[8*i:])
		if free <= last || free >= pages {
			return damaged
		}
		last = free
	}
	return nil
}
