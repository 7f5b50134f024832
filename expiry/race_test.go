//go:build race

package expiry_test

const raceEnabled = true
