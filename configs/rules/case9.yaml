# @package cases.case9
# Molnár §7.1, case 9: households, by the postal code and the street.
id: id
combine:
  home: [zip, street]
  postal: [postal_zip, postal_street]
features:
  person: [[name, maiden_name], birth_date, mother_name]  # f_p
  ssn: [ssn]  # f_s
  tax: [tax_number]  # f_x
  life_code: [life_code]  # f_c1
  motor_code: [motor_code]  # f_c2
  phone: [[phone, mobile]]  # f_t
  address: [[home, postal]]  # f_a2
