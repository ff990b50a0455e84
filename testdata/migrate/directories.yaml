apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: directories
spec:
  goTemplate: true
  generators:
    - git:
        repoURL: https://git.example.com/acme.git
        revision: main
        directories:
          - path: charts/*
  template:
    metadata:
      name: 'dev-{{ .path.basename }}'
      annotations:
        team: checkout
        argocd-image-updater.argoproj.io/image-list: '{{ .path.basename }}=registry.example.com/acme/{{ .path.basename }}:dev'
        'argocd-image-updater.argoproj.io/{{.path.basename}}.update-strategy': digest
        argocd-image-updater.argoproj.io/write-back-method: git
    spec:
      project: default
      source:
        repoURL: https://git.example.com/acme.git
        targetRevision: main
        path: '{{ .path.path }}'
      destination:
        server: https://kubernetes.default.svc
        namespace: acme
      syncPolicy:
        automated: {}
