apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ui
  annotations:
    argocd-image-updater.argoproj.io/image-list: ui=index.docker.io/team/ui
    argocd-image-updater.argoproj.io/ui.kustomize.image-name: ui
spec:
  project: default
  source:
    repoURL: https://git.example.com/acme.git
    targetRevision: main
    path: overlay
    kustomize:
      namePrefix: prod- # the cluster is shared
  destination:
    server: https://kubernetes.default.svc
    namespace: acme
  syncPolicy:
    automated: {selfHeal: true}
