tier: none
image:
  repository: registry.example.com/acme/shop
  tag: dev
