apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: 0 0 1 1 *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: job
              image: registry.example.com/acme/job:master.20240101T0000.0000000
