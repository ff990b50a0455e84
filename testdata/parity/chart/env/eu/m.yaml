winner: env/eu/m
