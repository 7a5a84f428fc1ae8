# For the public set `beers`. Written from its dirty file and its description, without the clean file.
missing: []
columns:
  ounces: {type: text}
  abv: {type: text}
  ibu: {type: text}
  state: {required: true, pattern: "[A-Z]{2}"}
business:
  ounces is a bare number:
    check: regexp_full_match(ounces, '[0-9.]+')
    fix: regexp_replace(regexp_extract(ounces, '[0-9.]+'), '\.0$', '')
  abv is a bare number: {check: "NOT contains(abv, '%')", fix: "round(replace(abv, '%', '')::DOUBLE, 6)"}
  ibu is a number or empty: {check: "ibu <> 'N/A'", fix: "''"}
  no state in the city:
    check: NOT regexp_matches(city, ' [A-Z]{2}$')
    fix: regexp_replace(city, ' [A-Z]{2}$', '')
  a state is given:
    when: regexp_matches(city, ' [A-Z]{2}$')
    check: state IS NOT NULL
    fix: right(city, 2)
