package release

// ControlPlanePool is the name of the control plane among a cluster's pools.
const ControlPlanePool = "control-plane"
