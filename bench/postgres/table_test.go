package postgres

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/internal/pgtest"
)

var (
	selected = flag.String("rows", "", "measure only the rows whose name matches this `regexp`")
	rivals   = flag.String("columns", "", "measure, beside bare SQL, only the columns whose name matches this `regexp`")
)

const (
	turns = 3
	delay = 500 * time.Microsecond // that the proxy asks for, each way
)

type column struct {
	name string
	open func(site) contender
}

// The first column is the one that the others are divided by.
var columns = []column{
	{"bare SQL, a second", newBare},
	{"lapse", newLapse},
	{"lapse with a class, a brake and the journal", newControlledLapse},
	{"River 0.51", newRiver},
}

// A network is a way to the server.
type network struct {
	url   string
	edits []func(*pgxpool.Config)
}

// connect returns a new pool, which the caller must close before it makes the next.
func (n network) connect(b *testing.B) *pgxpool.Pool {
	return pgtest.Connect(b, n.url, append(n.edits, func(c *pgxpool.Config) { c.MaxConns = mostCallers })...)
}

func (n network) players(b *testing.B, pool *pgxpool.Pool) (players []*player) {
	for _, c := range columns {
		s := newSite(b, n.url, pool)
		players = append(players, &player{site: s, contender: c.open(s)})
	}
	return players
}

// measure returns a cell for each column.
func (n network) measure(b *testing.B, r row) (cells []string) {
	pool := n.connect(b)
	defer pool.Close()
	players := n.players(b, pool)
	rates := make([][]float64, len(players))
	for turn := range turns {
		for i := range players {
			i = (i + turn) % len(players) // nobody always follows the same other
			if r.warmUp && turn == 0 {
				r.turn(players[i])
			}
			rates[i] = append(rates[i], r.turn(players[i]))
		}
	}
	bare := median(rates[0])
	cells = append(cells, fmt.Sprintf("%.0f", bare))
	for _, each := range rates[1:] {
		if rate := median(each); rate > 0 {
			cells = append(cells, fmt.Sprintf("%.2f", rate/bare))
		} else {
			cells = append(cells, "none")
		}
	}
	return cells
}

// sizes returns how many bytes each contender stores for a key, indexes included.
func (n network) sizes(b *testing.B) (cells []string) {
	pool := n.connect(b)
	defer pool.Close()
	for _, p := range n.players(b, pool) {
		_, empty := p.tables()
		p.bulk()
		_, full := p.tables()
		cells = append(cells, fmt.Sprint((full-empty)/bulkKeys))
	}
	return cells
}

func (n network) roundTrip(b *testing.B) time.Duration {
	pool := n.connect(b)
	defer pool.Close()
	times := make([]float64, 101)
	for i := range times {
		start := time.Now()
		if err := pool.Ping(b.Context()); err != nil {
			b.Fatal(err)
		}
		times[i] = float64(time.Since(start))
	}
	return time.Duration(median(times)).Round(10 * time.Microsecond)
}

func median(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }

func printRow(name string, cells []string) {
	fmt.Printf("| %s | %s |\n", name, strings.Join(cells, " | "))
}

// BenchmarkTable prints the table, whatever b.N is.
func BenchmarkTable(b *testing.B) {
	wanted, err := regexp.Compile(*selected)
	if err != nil {
		b.Fatalf("-rows: %v", err)
	}
	wantedColumns, err := regexp.Compile(*rivals)
	if err != nil {
		b.Fatalf("-columns: %v", err)
	}
	columns = append(columns[:1], slices.DeleteFunc(columns[1:], func(c column) bool { return !wantedColumns.MatchString(c.name) })...)
	url := pgtest.DurableURL(b)
	proxy := pgtest.NewProxy(b, url)
	proxy.Delay(delay)
	near, far := network{url: url}, network{url, []func(*pgxpool.Config){proxy.Route}}

	fmt.Printf("\nRates as a multiple of bare SQL: direct, with a round trip of %v / through a proxy, with one of %v.\n\n",
		near.roundTrip(b), far.roundTrip(b))
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	printRow("Work (the bare statement)", names)
	printRow("---", slices.Repeat([]string{"---"}, len(columns)))
	for _, r := range rows {
		if !wanted.MatchString(r.name) {
			continue
		}
		cells := near.measure(b, r)
		for i, cell := range far.measure(b, r) {
			cells[i] += " / " + cell
		}
		printRow(r.name, cells)
	}
	if name := "bytes a key (not a rate)"; wanted.MatchString(name) {
		printRow(name, near.sizes(b))
	}
	fmt.Println()
}
