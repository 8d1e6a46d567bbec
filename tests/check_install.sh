#!/usr/bin/env bash
# Installs the sdist, the wheel and the last commit's URL, each into a new environment outside the
# checkout, and runs the demo there. `make test-install` calls it with the development Python.
set -euo pipefail
python=$1
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m build --outdir "$work/dist" . >"$work/build.log" 2>&1 || { cat "$work/build.log"; exit 1; }
"$python" -m zipfile --extract "$work"/dist/*.whl "$work/wheel"
test -f "$work/wheel/torchkg_data/py.typed"
for extension in $(find "$work/wheel" -name '*.so'); do
    test -f "${extension%%.cpython*}.pyi"
    libraries=$(if command -v ldd >/dev/null; then ldd "$extension"; else otool -L "$extension" | tail -n +2; fi)
    if grep -E 'libtorch|libc10|lib[gi]?omp' <<<"$libraries"; then exit 1; fi
done

cd "$work"
for source in dist/*.tar.gz dist/*.whl "git+file://$root"; do
    echo "== ${source##*/}"
    "$python" -m venv --clear environment
    environment/bin/pip install --quiet --disable-pip-version-check --constraint "$root/constraints.txt" "$source"
    environment/bin/torchkg-data demo | tail -n 1
done
