winner: env/a
approved: true
mode: on
