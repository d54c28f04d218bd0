package values

import "slices"

// Withdraw takes back the warnings about a value that is judged more exactly elsewhere.
func (ps *Problems) Withdraw(path Path) {
	before := len(ps.list)
	ps.list = slices.DeleteFunc(ps.list, func(p *Problem) bool { return p.Warning && slices.Equal(p.Path, path) })
	ps.warnings -= before - len(ps.list)
}
