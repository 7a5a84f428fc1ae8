name: smoke
repeats: 1
timeout: 60
