apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-staging
  labels: {tier: staging}
spec:
  project: default
  source:
    repoURL: https://git.example.com/acme.git
    targetRevision: main
    path: charts/shop
    helm:
      valueFiles:
      - staging.yaml
      parameters:
      # The chart's default is the development repository.
      - name: image.repository
        value: registry.example.com/acme/release
  destination:
    server: https://kubernetes.default.svc
    namespace: acme
  syncPolicy:
    automated: {selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-production
  labels: {tier: production}
spec:
  project: default
  source:
    repoURL: https://git.example.com/acme.git
    targetRevision: main
    path: charts/shop
    helm:
      valueFiles:
      - production.yaml
      parameters:
      # The chart's default is the development repository.
      - name: image.repository
        value: registry.example.com/acme/release
  destination:
    server: https://kubernetes.default.svc
    namespace: acme
---
apiVersion: argocd-image-updater.argoproj.io/v1alpha1
kind: ImageUpdater
metadata:
  name: shop
spec:
  commonUpdateSettings:
    updateStrategy: newest-build
  applicationRefs:
    - namePattern: shop-*
      images:
        - &shop
          alias: shop
          imageName: registry.example.com/acme/release
          manifestTargets:
            helm: {name: image.repository, tag: image.tag}
    - namePattern: '*'
      labelSelectors:
        matchLabels: {tier: production}
      commonUpdateSettings:
        updateStrategy: semver
        allowTags: regexp:^[0-9]+(\.[0-9]+){0,2}$
      images: [*shop]
