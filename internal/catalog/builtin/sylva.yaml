# What a Sylva environment takes from Sylva's chart, and a plain site must say itself.

k8s_version_short: "1.31"
