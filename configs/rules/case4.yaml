# @package cases.case4
# Molnár §7.1, case 4: clients, by phone too, where the number more likely than not is one person's.
id: id
features:
  person: [[name, maiden_name], birth_date, mother_name]  # f_p
  ssn: [ssn]  # f_s
  tax: [tax_number]  # f_x
  life_code: [life_code]  # f_c1
  motor_code: [motor_code]  # f_c2
  phone: [{bayes: [phone, mobile], entities: 47%, min: 0.5}, {not_different: birth_date}]  # f_t^b2
