# @package cases.typo
# The same birth date, and the name within two edits.
id: id
features:
  typo: [birth_date, {levenshtein: name, max: 2}]
