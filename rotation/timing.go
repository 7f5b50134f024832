package rotation

import "time"

// In this file the zero time means never.

// promotable returns when the pending version has served Lead, and the active one
// Every.
func (s *series) promotable() time.Time {
	return latest(s.Plan.Lead.AddTo(s.PendingSince), s.Plan.Every.AddTo(s.ActiveSince))
}

// waitingSince returns when MaxWait starts to count.
func (s *series) waitingSince() time.Time { return sooner(s.WaitingSince, s.promotable()) }

// promoteAt returns the first time from now on at which time alone promotes the
// pending version.
func (s *series) promoteAt(now time.Time) time.Time {
	if s.Pending == 0 {
		return time.Time{}
	}
	at := latest(s.promotable(), now)
	if len(s.Plan.Triggers) > 0 {
		if !isSet(s.Plan.MaxWait) {
			return s.ActivateBy
		}
		at = latest(at, s.Plan.MaxWait.AddTo(s.waitingSince()))
	}
	return sooner(s.Plan.Window.Next(at).UTC(), s.ActivateBy)
}

// generateAt returns when the next version is requested.
func (s *series) generateAt(now time.Time) time.Time {
	switch {
	case s.Deleted, !isSet(s.Plan.Every), s.Pending != 0, s.Requested != 0:
		return time.Time{}
	case s.Active == 0:
		return now
	}
	return latest(s.Plan.Lead.SubtractFrom(s.Plan.Every.AddTo(s.ActiveSince)), s.ActiveSince)
}

func reached(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

func sooner(a, b time.Time) time.Time {
	if b.IsZero() || reached(a, b) {
		return a
	}
	return b
}

// latest returns the later of two times that both come.
func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}
