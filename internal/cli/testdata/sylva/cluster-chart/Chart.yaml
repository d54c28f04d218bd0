apiVersion: v2
name: sylva-capi-cluster
version: 1.0.0
