id: client_id
sources:
  motor: {client_id: CustNo, name: FullName, born: DOB, street: Address, zip: Postcode}
  clean: {client_id: user, name: display_name, born: birthday, phone: mobile, zip: postcode}
features:
  person: [{date: born}, {levenshtein: name, max: 2}]
  phone: [{date: born}, {digits: phone}]
merge:
  name: longest
