kind: clients
seed: 0
replica_records: 133000
unreplicated: [typo]
truth:
  case1: person
  case2: person
  case3: person
  case4: person
  typo: person
  case5: household
  case6: household
  case7: household
  case8: household
  case9: household
