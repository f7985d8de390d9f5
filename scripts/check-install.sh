#!/usr/bin/env bash
# Installs the last commit with `go install`, from this repository as a git URL, and
# runs it outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
module=$(cd "$root" && go mod download && go list -m)
commit=$(git -C "$root" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$root.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
  GIT_ALLOW_PROTOCOL=file GOPRIVATE=$module GOBIN=$work go install "$module/cmd/trainer@$commit"
./trainer launch --cuda -1 --log-every 0
