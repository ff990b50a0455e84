apiVersion: v1
kind: Pod
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-install}
spec:
  containers:
    - {name: migrate, image: {{ quote .Values.image }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: test
  annotations: {helm.sh/hook: test}
