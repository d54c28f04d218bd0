# What a Sylva environment takes from Sylva's chart, and a plain site must say itself.

k8s_version_short: "1.31"

# Every registry of images must have a key.
security:
  os_images: {skip_signing_check: false}

sylva_diskimagebuilder_images:
  opensuse-15-6-hardened-rke2-1-29-15: {os_images_oci_registry: sylva}
  opensuse-15-6-hardened-rke2-1-30-12: {os_images_oci_registry: sylva}
  opensuse-15-6-hardened-rke2-1-31-8: {os_images_oci_registry: sylva}
  opensuse-15-6-plain-kubeadm-1-29-15: {os_images_oci_registry: sylva}
  opensuse-15-6-plain-kubeadm-1-30-12: {os_images_oci_registry: sylva}
  opensuse-15-6-plain-kubeadm-1-31-8: {os_images_oci_registry: sylva}
  opensuse-15-6-plain-rke2-1-29-15: {os_images_oci_registry: sylva}
  opensuse-15-6-plain-rke2-1-30-12: {os_images_oci_registry: sylva}
  opensuse-15-6-plain-rke2-1-31-8: {os_images_oci_registry: sylva}
  ubuntu-noble-hardened-rke2-1-29-15: {os_images_oci_registry: sylva}
  ubuntu-noble-hardened-rke2-1-30-12: {os_images_oci_registry: sylva}
  ubuntu-noble-hardened-rke2-1-31-8: {os_images_oci_registry: sylva}
  ubuntu-noble-plain-ck8s-1-31-6: {os_images_oci_registry: sylva}
  ubuntu-noble-plain-kubeadm-1-29-15: {os_images_oci_registry: sylva}
  ubuntu-noble-plain-kubeadm-1-30-12: {os_images_oci_registry: sylva}
  ubuntu-noble-plain-kubeadm-1-31-8: {os_images_oci_registry: sylva}
  ubuntu-noble-plain-rke2-1-29-15: {os_images_oci_registry: sylva}
  ubuntu-noble-plain-rke2-1-30-12: {os_images_oci_registry: sylva}
  ubuntu-noble-plain-rke2-1-31-8: {os_images_oci_registry: sylva}
