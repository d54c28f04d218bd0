apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata: {name: cluster-api, namespace: default}
spec: {version: v1.14.2}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: BootstrapProvider
metadata: {name: kubeadm, namespace: default}
spec: {version: v1.14.2}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: ControlPlaneProvider
metadata: {name: kubeadm, namespace: default}
spec: {version: v1.14.2}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata: {name: docker, namespace: default}
spec:
  version: v1.14.2
  deployment:
    containers:
      - name: manager
        env:
          - name: HTTPS_PROXY
            valueFrom: {secretKeyRef: {name: proxy, key: url}}
