resources:
  - database.yaml
  - wordpress.yaml
