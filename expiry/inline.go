package expiry

// Generic code is compiled in the package that instantiates it, which can inline a
// function of a package that it does not import only if this one has done so too.
// Without these, a user's Scheduler would make a real call for each small helper
// of the index. The linker drops them.
var (
	_ *Scheduler[int]
	_ *Engine[int]
)
