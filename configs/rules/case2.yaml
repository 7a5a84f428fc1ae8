# @package cases.case2
# Molnár §7.1, case 2: clients, by phone too. Dummy numbers fuse strangers.
id: id
features:
  person: [[name, maiden_name], birth_date, mother_name]  # f_p
  ssn: [ssn]  # f_s
  tax: [tax_number]  # f_x
  life_code: [life_code]  # f_c1
  motor_code: [motor_code]  # f_c2
  phone: [[phone, mobile]]  # f_t
