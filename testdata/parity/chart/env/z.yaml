winner: env/z
