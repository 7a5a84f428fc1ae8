# For the public set `hospital`. Written from its dirty file and its description, without the clean file.
also_missing: [empty]
columns:
  provider_number: {pattern: "[0-9]{5}"}
  state: {pattern: "[a-z]{2}"}
  zip: {pattern: "[0-9]{5}"}
  phone: {pattern: "[0-9]{10}"}
  emergency_service: {allowed: ["yes", "no"]}
  score: {pattern: "[0-9]{1,3}%"}
  sample: {pattern: "[0-9]+ patients"}
business:
  a provider is one hospital:
    key: provider_number
    when: regexp_full_match(provider_number, '[0-9]{5}')
    determines: [name, address_1, city, state, zip, county, phone, type, owner, emergency_service]
  a hospital has one number: {key: [name, phone], determines: provider_number}
  a code is one measure: {key: measure_code, determines: [measure_name, condition]}
  a measure has one code: {key: measure_name, determines: measure_code}
  a state has one average for a measure: {key: [state, measure_code], determines: state_average}
