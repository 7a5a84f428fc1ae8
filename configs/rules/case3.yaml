# @package cases.case3
# Molnár §7.1, case 3: clients, by phone too, unless more than 10 records hold the number.
id: id
features:
  person: [[name, maiden_name], birth_date, mother_name]  # f_p
  ssn: [ssn]  # f_s
  tax: [tax_number]  # f_x
  life_code: [life_code]  # f_c1
  motor_code: [motor_code]  # f_c2
  phone: [{bayes: [phone, mobile], entities: 47%, min: 0.2}]  # f_t^b1
