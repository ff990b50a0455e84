resources: [../base]
images:
  - name: ui
    newName: team/ui
    newTag: 1.2.0
