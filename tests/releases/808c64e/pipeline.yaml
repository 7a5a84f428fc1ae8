ignore: [cluster]
duplicate_free: []
seed: 0
pipes:
- preprocess:
    columns: [born]
    dates: true
    fold_accents: false
    lower: true
    remove: '[^\p{L}\p{N}\p{M}\s]'
    trim: true
- preprocess:
    columns: [ssn, given_name, initial, family_name, house, street, city, zip]
    dates: false
    fold_accents: true
    lower: true
    remove: '[^\p{L}\p{N}\p{M}\s]'
    trim: true
- top_k: {k: 20, effort: 10000}
- compare:
    '*': [tfidf, containment]
    ssn: [levenshtein]
    given_name: [levenshtein]
    initial: [levenshtein]
    family_name: [levenshtein]
    house: [levenshtein]
    street: [levenshtein]
    city: [levenshtein]
    zip: [levenshtein]
    born: [levenshtein]
- self_training:
    start: 0.5
    rounds: 8
    guide:
      average: {threshold: auto, share: 0.25, reach: 20}
- average: {threshold: 0.5, share: 0.25, reach: 20}
