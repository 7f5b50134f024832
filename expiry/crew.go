package expiry

import "sync"

// A crew runs jobs, each at once and on a goroutine that runs no other meanwhile.
//
// It starts goroutines one at a time: each starts the next before its own job, if
// any job is left. Slow handlers so get one each, while a few goroutines get
// through many quick ones, which takes a fifth off the cost of a mass expiry.
type crew struct {
	work func(*job) // ends by calling handBack
	wake func()     // called when a job is done

	wg      sync.WaitGroup
	mu      sync.Mutex
	waiting []*job
	next    int  // in waiting
	seeking bool // a goroutine has been started, and has yet to take a job
	done    []*job
}

// add has the jobs run, in order.
func (c *crew) add(jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := copy(c.waiting, c.waiting[c.next:])
	clear(c.waiting[n:])
	c.waiting, c.next = append(c.waiting[:n], jobs...), 0
	c.seekLocked()
}

func (c *crew) seekLocked() {
	if !c.seeking && c.next < len(c.waiting) {
		c.seeking = true
		c.wg.Add(1)
		go c.member()
	}
}

func (c *crew) member() {
	defer c.wg.Done()
	for j := c.take(true); j != nil; j = c.take(false) {
		c.work(j)
	}
}

func (c *crew) take(first bool) (j *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first {
		c.seeking = false
	}
	if c.next < len(c.waiting) {
		j, c.waiting[c.next] = c.waiting[c.next], nil
		c.next++
		c.seekLocked()
	}
	return j
}

func (c *crew) handBack(j *job) {
	c.mu.Lock()
	c.done = append(c.done, j)
	first := len(c.done) == 1
	c.mu.Unlock()
	if first { // the others are collected with it
		c.wake()
	}
}

// collect passes the jobs that are done to finish.
func (c *crew) collect(finish func(*job)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.done {
		finish(j)
	}
	clear(c.done)
	c.done = c.done[:0]
}
