# For an Argo CD with Applications in other namespaces. List it after the main component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: digestpin-watcher
      spec:
        template:
          spec:
            containers:
              - name: watcher
                env:
                  - {name: DIGESTPIN_APPLICATION_NAMESPACES, value: "true"}
