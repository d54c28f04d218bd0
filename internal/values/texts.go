package values

import "strings"

// SecretTexts returns what another program might quote of a tree's secrets:
// each one as it is written, and each long line of those that are files.
func (n *Node) SecretTexts() (texts []string) {
	// A shorter line may well be in any other file too.
	const longLine = 12
	n.Convert(func(leaf *Node) any {
		if _, isSwitch := leaf.Value.(bool); !leaf.Secret || isSwitch {
			return nil
		}
		texts = append(texts, leaf.Text)
		for line := range strings.Lines(leaf.Text) {
			if line = strings.TrimSpace(line); len(line) >= longLine && line != leaf.Text {
				texts = append(texts, line)
			}
		}
		return nil
	})
	return texts
}
