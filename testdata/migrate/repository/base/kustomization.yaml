resources: [ui.yaml]
