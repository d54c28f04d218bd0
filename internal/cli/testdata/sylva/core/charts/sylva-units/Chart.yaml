apiVersion: v2
name: sylva-units
version: 0.0.0
