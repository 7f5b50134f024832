package main

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/rotation"
)

const series = "signing"

// plan needs a Lead longer than any verifier's cache. Linger only has to allow for
// their clocks, since each token pins its key.
var plan = rotation.Plan{Every: retention.Days(30), Lead: retention.Days(15), Linger: retention.Days(1)}

// The parts of a JSON Web Token, and of a JSON Web Key Set.
type (
	header struct {
		Algorithm string `json:"alg"`
		KeyID     string `json:"kid"`
	}
	claims struct {
		Subject string `json:"sub"`
		Expires int64  `json:"exp"`
	}
	keySet struct {
		Keys []publicKey `json:"keys"`
	}
	publicKey struct {
		Type  string `json:"kty"`
		Curve string `json:"crv"`
		ID    string `json:"kid"`
		X     string `json:"x"`
	}
)

var b64 = base64.RawURLEncoding

// An issuer signs tokens, and serves the keys that verify them.
type issuer struct {
	clock clock.Clock
	keys  *rotation.Rotator[ed25519.PrivateKey]
}

func newIssuer(ctx context.Context, c clock.Clock) (*issuer, error) {
	keys, err := rotation.New(ctx, rotation.Config[ed25519.PrivateKey]{
		Generate: func(context.Context, rotation.Request) (ed25519.PrivateKey, error) {
			_, key, err := ed25519.GenerateKey(nil)
			return key, err
		},
		Clock: c,
	})
	if err != nil {
		return nil, err
	}
	return &issuer{clock: c, keys: keys}, keys.Define(ctx, series, plan)
}

// sign returns a token, whose key stays published for as long as it lives.
func (is *issuer) sign(ctx context.Context, subject string, lifetime time.Duration) (string, error) {
	key, err := is.keys.Active(ctx, series)
	if err != nil {
		return "", err
	}
	expires := is.clock.Now().Add(lifetime)
	// Tokens of one lifetime share a pin, since the last to be signed is the last to end.
	if err := is.keys.Pin(ctx, series, key.Number, "tokens of "+lifetime.String(), retention.Relative(lifetime)); err != nil {
		return "", err
	}
	head, err := json.Marshal(header{Algorithm: "EdDSA", KeyID: key.ID})
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(claims{Subject: subject, Expires: expires.Unix()})
	if err != nil {
		return "", err
	}
	signed := b64.EncodeToString(head) + "." + b64.EncodeToString(body)
	return signed + "." + b64.EncodeToString(ed25519.Sign(key.Value, []byte(signed))), nil
}

// ServeHTTP serves the public half of every key: pending, active and retired.
func (is *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	versions, err := is.keys.Published(r.Context(), series)
	if err != nil {
		http.Error(w, "the keys are unavailable", http.StatusServiceUnavailable)
		return
	}
	var set keySet
	for _, v := range versions {
		public, _ := v.Value.Public().(ed25519.PublicKey)
		set.Keys = append(set.Keys, publicKey{Type: "OKP", Curve: "Ed25519", ID: v.ID, X: b64.EncodeToString(public)})
	}
	w.Header().Set("Content-Type", "application/jwk-set+json")
	_ = json.NewEncoder(w).Encode(set) // it fails only if the client has left
}
