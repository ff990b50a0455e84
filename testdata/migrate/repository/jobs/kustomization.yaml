resources: [nightly.yaml, worker.yaml]
