# @package algorithms.splink
function: erbench.experiments.peers.splink_peer:splink
options:
  # The least normalising that gives erbench's entities on `clients`.
  tidy:
    name: lower(name)
    family_name: lower(family_name)
    maiden_name: lower(maiden_name)
    mother_name: nullif(lower(mother_name), 'unknown')
    ssn: nullif(ssn, 'N/A')
    city: lower(city)
    street: replace(lower(street), '  ', ' ')
    postal_city: lower(postal_city)
    postal_street: replace(lower(postal_street), '  ', ' ')
