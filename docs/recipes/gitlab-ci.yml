# Save as .gitlab-ci.yml in a copy of this repository. Start a pipeline with its two inputs, which
# need GitLab 17.11. A new project refuses pipeline variables.
spec:
  inputs:
    old:
      description: Debian package of the kernel in use
      default: ""
      regex: ^[a-z0-9.+-]*$
    new:
      description: Debian package of the kernel to gate
      default: ""
      regex: ^[a-z0-9.+-]*$
---
kernel-gate:
  variables:
    OLD: "$[[ inputs.old ]]"
    NEW: "$[[ inputs.new ]]"
  # Guests need no privilege: their namespaces are in their own kernels.
  image: debian:12
  timeout: 2h
  rules:
    - if: $OLD && $NEW
  script:
    - apt-get update
    - docs/recipes/download-kernel.sh "$OLD" old
    - docs/recipes/download-kernel.sh "$NEW" new
    - >
      ./run gate --clock=instructions
      --kernel=new --against kernel=old --results=gate --junitxml=junit.xml
  artifacts:
    when: always
    expose_as: fabricbench report
    paths:
      - gate/report.html
      - gate/results.json
      - gate/summary.md
    reports:
      junit: junit.xml

# For a pipeline schedule, on a shell runner with sudo and the tag below: a history is of one
# machine, and its runs are kept there.
nightly:
  tags: [fabricbench]
  timeout: 2h
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    GIT_CLEAN_FLAGS: none # keeps .venv
  script:
    - sudo docs/recipes/nightly.sh
  artifacts:
    when: always
    paths:
      - nightly
