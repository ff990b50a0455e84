tier: none
image:
  repository: registry.example.com/acme/cart
  tag: dev
