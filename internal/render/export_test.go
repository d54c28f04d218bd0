package render

// WithPlainHashes renders a cluster that has no salt with hashes in its Secrets' names, so that a name shows any change of content.
func (c *Cluster) WithPlainHashes() (*Cluster, error) {
	plain := *c
	plain.standIns, plain.Release = nil, nil
	return plain.Rendered()
}
