// Command lapse lets an operator look into an engine, and act on it. It reaches the engine
// in PostgreSQL, in a bolt file, or through a service's admin handler. It never delivers.
//
//	lapse --postgres postgres://localhost/app --engine sandboxes status
//	lapse --help
//
// docs/command.md, in this module's repository, is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"os/user"
	"reflect"
	"syscall"
	_ "time/tzdata" // for the zones of classes, on a machine that has none

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/internal/refusal"
)

// A grammar is the command line. Its flags are kept for ever. The tag looks marks a command
// that changes nothing and shows no value.
type grammar struct {
	source `group:"Where the engine is"`
	Actor  string `env:"LAPSE_ACTOR" placeholder:"NAME" help:"Who is acting, for the journal. Your login by default; an admin handler decides for itself."`
	JSON   bool   `env:"LAPSE_JSON" help:"Print JSON, one object a line."`
	Yes    bool   `short:"y" help:"Go ahead without asking."`

	Status   statusCommand   `cmd:"" looks:"" group:"Look" help:"Show the phases, the pauses, the brake and what is behind."`
	List     listCommand     `cmd:"" looks:"" group:"Look" help:"List objects, in order of key, or of deadline with --due-by."`
	Count    countCommand    `cmd:"" looks:"" group:"Look" help:"Count objects."`
	Explain  explainCommand  `cmd:"" looks:"" group:"Look" help:"Say when an object goes, and what keeps it."`
	Forecast forecastCommand `cmd:"" looks:"" group:"Look" help:"Show what will go if nobody acts, by day and class."`
	Journal  journalCommand  `cmd:"" looks:"" group:"Look" help:"Show what has happened."`
	Holds    holdsCommand    `cmd:"" looks:"" group:"Look" help:"List the prefix holds."`
	Engines  enginesCommand  `cmd:"" looks:"" group:"Look" help:"List the engines in a store."`
	Policy   policyCommand   `cmd:"" looks:"" group:"Look" help:"Show how a policy is read, and its deadline. Needs no engine."`

	Pause   pauseCommand   `cmd:"" group:"Act" help:"Stop delivery, on every replica."`
	Resume  resumeCommand  `cmd:"" group:"Act" help:"End a pause."`
	Brake   brakeCommand   `cmd:"" group:"Act" help:"Show the engine's brake, or change the settings that are given."`
	Allow   allowCommand   `cmd:"" group:"Act" help:"Let expected events past the brakes."`
	Hold    holdCommand    `cmd:"" group:"Act" help:"Keep an object, or all with a prefix."`
	Release releaseCommand `cmd:"" group:"Act" help:"End a hold."`
	Retry   retryCommand   `cmd:"" group:"Act" help:"Try again what has failed: one object, or all that match a filter."`
	Rescue  rescueCommand  `cmd:"" group:"Act" help:"Take back an expiry that has not yet happened."`
	Expire  expireCommand  `cmd:"" group:"Act" help:"Make an object due now, whatever its policy."`
	Untrack untrackCommand `cmd:"" group:"Act" help:"Forget an object that is gone already. No handler is called."`
	Class   classCommand   `cmd:"" group:"Classes" help:"Look at and change classes."`

	Export  exportCommand  `cmd:"" group:"Move" help:"Write all that the engine holds, values included."`
	Import  importCommand  `cmd:"" group:"Move" help:"Read an export into an engine with no objects, creating the store if need be."`
	Migrate migrateCommand `cmd:"" group:"Move" help:"Create the store, or upgrade its tables."`
}

const description = `Look into an engine of lapse, and act on it.

A key or name that is shown in quotes is typed with them, as in '"a\x00b"'. A WHEN is an instant, "now", or a length from now such as 7d.

Exit codes: 0 done, 1 failed, 2 bad input, 3 not found, 4 refused in the object's present state, 5 not confirmed.`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	isTerminal := func(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
	os.Exit(run(ctx, os.Args[1:], &console{
		in: os.Stdin, out: os.Stdout, err: os.Stderr,
		interactive: isTerminal(os.Stdin) && isTerminal(os.Stderr), outIsTerminal: isTerminal(os.Stdout), animate: isTerminal(os.Stderr),
	}))
}

// run runs the command, and returns its exit code.
func run(ctx context.Context, args []string, c *console) int {
	err := dispatch(ctx, args, c)
	if err != nil {
		c.complain(err)
	}
	return exitCode(err)
}

func dispatch(ctx context.Context, args []string, c *console) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	var g grammar
	helped := false
	parsed, err := kong.Must(&g,
		kong.Name("lapse"), kong.Description(description), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(c.out, io.Discard), kong.Exit(func(int) { helped = true }),
		kong.TypeMapper(reflect.TypeFor[operator.Text](), kong.MapperFunc(decodeText)),
		kong.TypeMapper(reflect.TypeFor[expiry.Phase](), kong.MapperFunc(decodeText)),
		kong.TypeMapper(reflect.TypeFor[expiry.Action](), kong.MapperFunc(decodeText)),
	).Parse(args)
	if helped {
		return nil
	}
	if err != nil {
		return usageError{fmt.Errorf("%w; see lapse --help", err)}
	}
	if err := g.preferTyped(parsed); err != nil {
		return err
	}
	c.json, c.yes = g.JSON, g.Yes
	defer g.close()
	parsed.BindTo(expiry.WithActor(ctx, g.actor()), (*context.Context)(nil))
	how := toChange
	if parsed.Selected().Tag.Has("looks") {
		how = toLook
	}
	var unreachable error // kept, since kong would wrap it in the names of Go types
	err = parsed.BindSingletonProvider(func() (o operator.Operator, _ error) {
		o, unreachable = g.connect(ctx, how)
		return o, unreachable
	})
	if err != nil {
		return err
	}
	if err := parsed.Run(c, &g.source); unreachable == nil {
		return err
	}
	return unreachable
}

// decodeText reads a key or a name. It refuses an empty one, which is likely an unset
// variable of the shell, and as a filter would select everything.
func decodeText(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("text")
	if err != nil {
		return err
	}
	var text operator.Text
	if err := text.UnmarshalText([]byte(token.String())); err != nil {
		return err
	}
	if text == "" {
		return errors.New("it is empty")
	}
	target.SetString(string(text))
	return nil
}

func (g *grammar) actor() string {
	if g.Actor != "" {
		return g.Actor
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "lapse"
}

// A usageError is a command line that cannot be read.
type usageError struct{ error }

// The exit codes, which are kept for ever.
const (
	exitDone        = 0
	exitFailed      = 1 // a store or the network did, so a change may have been made
	exitBadInput    = 2
	exitNotFound    = 3
	exitRefused     = 4
	exitUnconfirmed = 5
)

func exitCode(err error) int {
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errUnconfirmed):
		return exitUnconfirmed
	case errors.Is(err, refusal.ErrInvalid), errors.As(err, new(usageError)):
		return exitBadInput
	case errors.Is(err, refusal.ErrNotFound):
		return exitNotFound
	case operator.Refused(err):
		return exitRefused
	}
	return exitFailed
}
