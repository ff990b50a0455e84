apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: jobs
  annotations:
    argocd-image-updater.argoproj.io/image-list: job=registry.example.com/acme/job:master
    argocd-image-updater.argoproj.io/job.update-strategy: name
    argocd-image-updater.argoproj.io/job.allow-tags: regexp:^master\.[0-9]{8}T[0-9]{4}\.[0-9a-f]+$
    argocd-image-updater.argoproj.io/job.ignore-tags: '*.bad0000, *-debug'
    argocd-image-updater.argoproj.io/job.force-update: "true"
spec:
  project: default
  source:
    repoURL: https://git.example.com/acme.git
    targetRevision: main
    path: jobs
  destination:
    server: https://kubernetes.default.svc
    namespace: acme
  syncPolicy:
    automated: {selfHeal: true}
