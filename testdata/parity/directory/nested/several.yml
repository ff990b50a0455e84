---
apiVersion: v1
kind: ConfigMap
metadata:
  name: first
--- # a comment
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: last
data:
  text: |
    no line end