# The hooks of the argo-cd chart that the values rely on.
apiVersion: v2
name: argo-cd
version: 1.0.0
