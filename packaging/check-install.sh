#!/usr/bin/env bash
# Clones the repository's latest commit, installs the command from it, and imports solver from another module.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "file://$(realpath "$(dirname "$0")/..")" "$work/amgsrv"
cd "$work/amgsrv"
module=$(go list -m)

go mod download
if ! said=$(GOBIN=$work/bin go install ./cmd/amgsrv 2>&1) || [[ $said ]]; then
	printf 'go install should be silent, and said:\n%s\n' "$said"
	exit 1
fi
"$work/bin/amgsrv" solve gallery:poisson7:16

mkdir "$work/user"
cp go.sum solver/example_test.go "$work/user"
cd "$work/user"
go mod init example.com/user
go mod edit -require "$module@v0.0.0" -replace "$module=../amgsrv"
go test -mod=mod -vet=off .
