package release

// LonghornMountsAnnotation on a BareMetalHost holds DEVICE=PATH for each disk that its machine mounts, separated by spaces.
const LonghornMountsAnnotation = "coppice.dev/longhorn-mounts"
