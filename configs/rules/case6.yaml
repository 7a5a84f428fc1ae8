# @package cases.case6
# Molnár §7.1, case 6: households, by the full address and the family name.
id: id
combine:
  home: [zip, city, street, house, {optional: unit}]
  postal: [postal_zip, postal_city, postal_street, postal_house, {optional: postal_unit}]
features:
  person: [[name, maiden_name], birth_date, mother_name]  # f_p
  ssn: [ssn]  # f_s
  tax: [tax_number]  # f_x
  life_code: [life_code]  # f_c1
  motor_code: [motor_code]  # f_c2
  phone: [[phone, mobile]]  # f_t
  address_and_family:  # f_a^f, indexed by the address alone
    when: [[home, postal], family_name]
    key: [[home, postal]]
