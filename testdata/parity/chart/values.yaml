image: registry.example/web:1
winner: chart
dropped: chart
