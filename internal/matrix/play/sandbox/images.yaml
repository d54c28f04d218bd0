# Each cluster has one image, made up for its OS, its Kubernetes and its build. Docker's have none.
_internal:
  ci:
    image: >-
      {{ .Values._internal.ci.image_os }}-{{ .Values._internal.ci.bootstrap }}-{{ .Values._internal.ci.image_build }}-{{ .Values.cluster.k8s_version | replace "+" "-" }}

os_images:
  node:
    uri: "https://images.example.net/{{ .Values._internal.ci.image }}.raw"
    sha256: "{{ .Values._internal.ci.image | sha256sum }}"
    image-format: raw
    os: "{{ .Values._internal.ci.image_os }}"
    k8s-flavor: "{{ .Values._internal.ci.bootstrap }}"
    k8s-version: "{{ .Values.cluster.k8s_version }}"
