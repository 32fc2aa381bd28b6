#!/usr/bin/env bash
# Two days of bike rides. On the second, a nested field appears and one record is bad.
# Run it from the folder above this one, with lakegate on PATH. It writes the table lake/rides.
set -euo pipefail

show() {
  echo "\$ $*"
  "$@"
  echo
}

show lakegate load lake/rides examples/monday.jsonl
show lakegate load lake/rides examples/tuesday.jsonl --merge-schema --on-violation quarantine
show lakegate read lake/rides
show lakegate quarantine list lake/rides
