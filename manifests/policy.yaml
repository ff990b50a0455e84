# Leaves the watcher three changes to an Application: to ask for a refresh, to forget the last
# operation, and to start a sync of what Argo CD has compared.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: digestpin-watcher
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        resources: [applications]
        operations: [UPDATE]
  matchConditions:
    # This holds in any namespace, and under a name prefix or suffix.
    - name: watcher
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*digestpin-watcher')
  variables:
    - name: annotations
      expression: "[object, oldObject].map(app, app.metadata.?annotations.orValue({}))"
    - name: statuses
      expression: "[object, oldObject].map(app, app.?status.orValue({}))"
    - name: sameOperation
      expression: object.?operation == oldObject.?operation
    - name: sync
      expression: object.?operation.sync.orValue({})
    - name: automated
      expression: >-
        object.spec.?syncPolicy.automated.hasValue()
        && object.spec.syncPolicy.automated.?enabled.orValue(true) != false
  validations:
    - message: digestpin's watcher may change only Applications that use digestpin
      expression: >-
        ([oldObject.spec.?source.orValue({})] + oldObject.spec.?sources.orValue([]))
          .exists(source, source.?plugin.name.orValue('') == 'digestpin')
    - message: digestpin's watcher may not change an Application's spec
      expression: object.spec == oldObject.spec
    - message: digestpin's watcher may not change labels, finalizers or owners
      expression: >-
        ['labels', 'finalizers', 'ownerReferences'].all(key,
          object.metadata[?key] == oldObject.metadata[?key])
    - message: digestpin's watcher may change no annotation but the request to refresh
      expression: >-
        variables.annotations.all(side, side.all(key,
          key == 'argocd.argoproj.io/refresh'
          || variables.annotations[0][?key] == variables.annotations[1][?key]))
    - message: digestpin's watcher may change the status only by removing a finished operationState
      expression: >-
        variables.statuses.all(side, side.all(key,
          variables.statuses[0][?key] == variables.statuses[1][?key]
          || key == 'operationState' && !(key in variables.statuses[0])
            && !(variables.statuses[1][key].?phase.orValue('') in ['Running', 'Terminating'])))
    # Sync windows tell automated syncs from manual ones. The manual one is a person's `rollback`.
    - message: digestpin's watcher may start a sync only when none runs, automated or not as the spec is
      expression: >-
        variables.sameOperation
        || !has(oldObject.operation)
          && object.?operation.initiatedBy.automated.orValue(false) == variables.automated
    - message: >-
        digestpin's watcher may sync only the spec's source, whole, at the revision that Argo CD
        compared, with the spec's options
      expression: >-
        variables.sameOperation || variables.sync.all(key,
          key in ['source', 'sources'] ? variables.sync[?key] == object.spec[?key]
          : key in ['revision', 'revisions'] ? variables.sync[?key] == object.?status.sync[?key]
          : key == 'syncOptions' ? variables.sync[key] == object.spec.?syncPolicy.syncOptions.orValue([])
          : key == 'prune' && (variables.sync[key] == false
            || object.spec.?syncPolicy.automated.prune.orValue(false) == true))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: digestpin-watcher
spec:
  policyName: digestpin-watcher
  validationActions: [Deny]
