apiVersion: v1
kind: ConfigMap
metadata:
  name: digestpin
data:
  config.yaml: "{}"
