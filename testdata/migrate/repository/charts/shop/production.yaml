tier: production
