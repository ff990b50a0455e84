# A lock with every field of its format. Later versions must open it whole.
apiVersion: digestpin.dev/v1alpha1
kind: ImageLock
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  watched: true
  images:
    - id: "fb564c3747407622"
      question: {"strategy": "newest-build", "images": [{"name": "ghcr.io/acme/api", "allowTags": "^main-", "ignoreTags": ["*-debug"], "platforms": ["linux/arm64"], "verify": "release"}, {"name": "ghcr.io/acme/worker"}], "minAge": "PT72H"}
      pin: {"images": ["ghcr.io/acme/api:main-a@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "ghcr.io/acme/worker:main-a@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"], "created": "2025-03-01T00:00:00Z"}
      pending: {"images": ["ghcr.io/acme/api:main-b@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", "ghcr.io/acme/worker:main-b@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"], "created": "2025-03-02T00:00:00Z"}
      waiting:
        - pin: {"images": ["ghcr.io/acme/api:main-c@sha256:cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc", "ghcr.io/acme/worker:main-c@sha256:cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc"], "created": "2025-03-03T00:00:00Z"}
          firstSeen: "2025-03-04T12:00:00Z"
    - id: "59e3691b88dceab7"
      question: {"strategy": "keep", "images": [{"name": "docker.io/library/postgres", "tag": "16"}]}
      pin: {"images": ["docker.io/library/postgres:16@sha256:eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee"]}
      renew: true
    - id: "3f517dec14cd971e"
      question: {"strategy": "semver", "images": [{"name": "ghcr.io/acme/web", "range": "^1.4"}]}
    - id: "fad57b2fd9eb129a"
      question: {"strategy": "fixed", "images": [{"name": "ghcr.io/acme/tool", "tag": "1", "digest": "sha256:ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"}]}
  holds:
    - {image: ghcr.io/acme/api, reason: load test, since: "2025-03-04T12:00:00Z"}
    - {since: "2025-03-04T12:00:00Z"}
  renders:
    - source: "0123456789abcdef"
      revision: "1111111111111111111111111111111111111111"
      pins: [{id: "59e3691b88dceab7", pin: {"images": ["docker.io/library/postgres:16@sha256:eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee"]}}]
      missing: ["3f517dec14cd971e"]
      rules: [{key: IMAGE_WEB, id: "3f517dec14cd971e", image: ghcr.io/acme/web, replaces: ["docker.io/library/web:*"]}]
      text: sha256:dddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddd
      after: {time: "2025-03-04T12:00:00Z", historyId: 7}
      adopted: true
  update: {cause: rollback, since: "2025-03-04T12:00:00Z", approved: "fedcba9876543210", paused: true}
  history:
    - number: 2
      sync: {time: "2025-03-03T12:00:00Z"}
      revisions: ["1.0.0"]
      cause: found
      pins: []
      lacks: ["59e3691b88dceab7"]
    - number: 3
      sync: {time: "2025-03-04T12:00:00Z", historyId: 7}
      revisions: ["1111111111111111111111111111111111111111"]
      cause: push
      pins: [{id: "59e3691b88dceab7", pin: {"images": ["docker.io/library/postgres:16@sha256:eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee"]}}]
  check: "2025-03-04T12:00:00Z"
status: {state: Updating, images: 2, held: 2}
