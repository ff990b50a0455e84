# The demo fills in GIT_URL and REGISTRY.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: shop
spec:
  generators:
    - list:
        elements:
          - {name: staging, constraint: dev}
          - {name: production, constraint: ^1.4}
  template:
    metadata:
      name: "{{name}}"
    spec:
      project: default
      source:
        repoURL: GIT_URL
        targetRevision: main
        path: chart
        plugin:
          name: digestpin
          env:
            - {name: IMAGE_API, value: "REGISTRY/shop/api:{{constraint}}"}
            - {name: HELM, value: "{valuesObject: {image: 'REGISTRY/shop/api:dev'}}"}
      destination:
        server: https://kubernetes.default.svc
        namespace: "{{name}}"
      syncPolicy:
        automated: {selfHeal: true}
        syncOptions: [CreateNamespace=true]
