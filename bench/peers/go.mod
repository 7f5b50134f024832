module github.com/lapse/lapse/bench/peers

go 1.25.0

require (
	github.com/jellydator/ttlcache/v3 v3.4.1
	github.com/maypok86/otter/v2 v2.4.0
	github.com/lapse/lapse v0.0.0-00010101000000-000000000000
)

require (
	github.com/benbjohnson/clock v1.3.5 // indirect
	github.com/google/btree v1.1.3 // indirect
	golang.org/x/sync v0.22.0 // indirect
)

replace github.com/lapse/lapse => ../..
