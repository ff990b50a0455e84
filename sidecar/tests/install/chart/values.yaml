global:
  image: {repository: mirror.example/argocd}
configs:
  params: {}
repoServer:
  image: {}
