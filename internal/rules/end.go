package rules

import "github.com/lapse/lapse/internal/driver"

// Expire makes an object due now, and revives one that has failed.
func (t *Tx) Expire(key string) error {
	r, err := t.changeable(key)
	if err != nil {
		return err
	}
	r.Forced = driver.Sooner(r.Forced, t.now)
	if r.Try.GaveUp {
		r.Try = driver.Try{}
	}
	r.Try.RetryAt = driver.Instant{}
	t.save(r)
	t.spare(r)
	return nil
}

// Remove forgets an object without a handler.
func (t *Tx) Remove(key string) error {
	r, err := t.changeable(key)
	if err != nil {
		return err
	}
	t.forget(r)
	return nil
}

// forget ends r's life. Only an active claim outlasts it.
func (t *Tx) forget(r *driver.Record) {
	var left driver.Delivery
	if r.Claim.Active() {
		left.Claims, left.Claim = r.Claims, r.Claim
		left.Claim.Void = true
	}
	*r = driver.Record{Key: r.Key, Delivery: left}
	t.save(r)
}
