kind: clients
seed: 0
replica_records: 133000
truth:
  case1: person
  case2: person
  case5: household
  case6: household
  case7: household
  case8: household
  case9: household
