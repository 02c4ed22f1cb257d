#!/usr/bin/env bash
# Installs the program from a path, from a git URL and from the packaged crates, and runs `demo` outside the checkout with
# each. The last two take the committed files. Arguments go to `cargo install`; with `--debug` it takes minutes less.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install() {
    cargo install -q --root "$work/$1" --target-dir "${CARGO_TARGET_DIR:-$work/target}" "${@:2}"
    "$work/$1/bin/molkern" demo --backend cpu -o "$1.png" >"$1.txt"
    test -s "$1.png"
    test -s "$1.txt"
    echo "$1: demo ran"
}

cd "$work"
install path --locked --path "$root/crates/cli" "$@"
install git --locked --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)" molkern-cli "$@"

# Without --locked, as from a registry, so with the newest versions of the dependencies.
(cd "$root" && cargo package -q --workspace --exclude molkern-validation --exclude molkern-python --no-verify --target-dir "$work")
patches=()
for package in package/*.crate; do
    tar -xzf "$package"
    folder=$(basename "$package" .crate)
    [[ $folder == molkern-cli-* ]] || patches+=(--config "patch.crates-io.${folder%-*}.path='$work/$folder'")
done
install packages --path molkern-cli-*/ "${patches[@]}" "$@"
