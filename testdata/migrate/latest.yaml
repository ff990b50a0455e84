apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: latest
spec:
  generators:
    - list:
        elements:
          - env: dev
  ignoreApplicationDifferences:
    - jsonPointers: [/spec/source/helm/parameters]
  template:
    metadata:
      name: 'latest-{{env}}'
      annotations:
        argocd-image-updater.argoproj.io/image-list: my-api=registry.example.com/acme/api:latest
        argocd-image-updater.argoproj.io/my-api.update-strategy: digest # every push
        argocd-image-updater.argoproj.io/my-api.pull-secret: pullsecret:argocd/registry
    spec:
      project: default
      source:
        repoURL: https://git.example.com/acme.git
        targetRevision: main
        path: charts/cart
        helm:
          releaseName: 'api-{{env}}'
          parameters:
            - name: image.repository
              value: registry.example.com/acme/api
      destination:
        server: https://kubernetes.default.svc
        namespace: acme
      syncPolicy:
        automated: {selfHeal: true}
