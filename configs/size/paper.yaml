name: paper
repeats: 3
timeout: 1800
