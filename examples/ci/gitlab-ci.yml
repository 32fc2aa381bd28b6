# For a runner that has lakegate, and the warehouse's credentials in its environment.
variables:
  WAREHOUSE: s3://lake

# Needs read access only.
check-tables:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - ./check-tables "$WAREHOUSE"

# On a reviewed table this raises a proposal and exits with 1. Run it again once that is approved.
apply-schemas:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      status=0
      for schema in schemas/*/*.sql; do
        name=${schema#schemas/}
        lakegate apply "$WAREHOUSE/${name%.sql}" --schema "@$schema" \
          --by "$GITLAB_USER_LOGIN" --reason "$CI_COMMIT_TITLE" || status=1
      done
      exit "$status"
