# The parts of Argo CD's install that the components rely on.
apiVersion: v1
kind: ServiceAccount
metadata: {name: argocd-repo-server}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-notifications-cm}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: argocd-repo-server}
spec:
  selector: {matchLabels: {app: repo-server}}
  template:
    metadata: {labels: {app: repo-server}}
    spec:
      serviceAccountName: argocd-repo-server
      containers:
        - name: argocd-repo-server
          image: mirror.example/argocd:v3.4.3
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: plugins, emptyDir: {}}
        - {name: tls-certs, configMap: {name: argocd-tls-certs-cm}}
