name: small
repeats: 3
timeout: 300
