# A regulator's pack, as any insurer could include it. The limits are invented.
tables:
  products: {file: motor-products.csv, key: product}
  covers: {file: motor-products.csv, key: cover}
  limits: {file: motor-models.csv, key: [make, model]}

industry:
  over 365 days only if long-term: {when: covers.days > 365, check: products.days > 365, column: cover}
  third-party claim limit:
    when: damage = 'Third party' AND premium BETWEEN 0 AND limits.most_premium
    check: claim <= limits.most_third_party
  own damage within the IDV: {when: "damage = 'Own damage'", check: claim <= idv}
  bonus on the scale: {check: "ncb_percent IN (0, 20, 25, 35, 45, 50)"}
