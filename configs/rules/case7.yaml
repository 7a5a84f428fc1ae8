# @package cases.case7
# Molnár §7.1, case 7: households, by the address up to the house number.
id: id
combine:
  home: [zip, city, street, house]
  postal: [postal_zip, postal_city, postal_street, postal_house]
features:
  person: [[name, maiden_name], birth_date, mother_name]  # f_p
  ssn: [ssn]  # f_s
  tax: [tax_number]  # f_x
  life_code: [life_code]  # f_c1
  motor_code: [motor_code]  # f_c2
  phone: [[phone, mobile]]  # f_t
  address: [[home, postal]]  # f_a1
