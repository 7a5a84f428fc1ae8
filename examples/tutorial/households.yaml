id: entity
features:
  home: [zip, street]
