columns:
  user: {required: true, unique: true}
  birthday: {format: YYYY-MM-DD, max: today}
  postcode: {pattern: "[0-9]{5}"}
