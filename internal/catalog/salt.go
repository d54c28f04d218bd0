package catalog

import (
	"slices"

	"coppice.dev/coppice/internal/values"
)

const (
	saltKey      = "secret_salt"
	shortestSalt = 16
	saltAdvice   = "Give 16 or more random characters in secrets.yaml, or remove it: coppice then keeps one in the cluster."
)

// checkSalt refuses a salt that others can read, where the names of Secrets would then let them test guesses of a secret.
func (c *Catalog) checkSalt() {
	salt, written := c.Values.SecretSalt, c.in.Values.At(saltKey)
	if salt.Value == "" || written == nil || written.Pos.BuiltIn() {
		return
	}
	problem := &values.Problem{Pos: written.Pos, Path: values.Path{saltKey}, Code: values.Unworkable}
	exposed := func(n *values.Node) bool { return n.Secret }
	switch {
	case !salt.Secret:
		problem.Message, problem.Hint = "secret_salt is made of public values", saltAdvice
	// --set is in no file, and a template has read its secret elsewhere.
	case !written.Pos.Source.Secret && written.Pos.Source.Name != "--set" && (written.Literal() || written.Kind == values.Map):
		problem.Message, problem.Hint = "secret_salt is not in a secrets file", "Move it to secrets.yaml. If others have seen this file, give a new one there."
		// Whoever reads the salt can read the credentials beside it anyway.
		exposed = func(n *values.Node) bool {
			return n.Secret && !n.Pos.BuiltIn() && n.Pos.Source.Name != written.Pos.Source.Name
		}
	case len(salt.Value) < shortestSalt:
		// Only a rollout could mend it, and an error would stop every command on a fleet that has one.
		c.in.Problems.Warnf(written.Pos, saltAdvice, "secret_salt is short, so it may be guessed along with a password")
		return
	default:
		return
	}
	problem.Warning = !holds(c.in.Values.With(values.Path{saltKey}, nil), exposed)
	if problem.Warning {
		problem.Message += ", so it protects nothing"
	} else {
		problem.Message += ", so the names of Secrets would let others test guesses of a password"
	}
	c.in.Problems.Add(problem)
}

// holds reports whether a value, or anything in it, passes a test.
func holds(n *values.Node, test func(*values.Node) bool) bool {
	if n == nil {
		return false
	}
	for _, field := range n.Fields {
		if holds(field, test) {
			return true
		}
	}
	return test(n) || slices.ContainsFunc(n.Items, func(item *values.Node) bool { return holds(item, test) })
}
