tier: staging
