#!/usr/bin/env bash
# Checks on real systems that `exact` outputs do not depend on how the work is cut. Each command runs in one process on
# the CPU, then on a list of devices, and then on 1, 2, 3, 4 and 8 ranks, and every file must keep its bytes.
set -euo pipefail
usage="usage: ranks.sh MOLKERN DATA BACKEND; MPIRUN may hold the launcher and its options"
molkern=$(realpath "${1:?$usage}") data=$(realpath "${2:?$usage}") backend=${3:?$usage}
read -ra mpirun <<<"${MPIRUN:-mpirun --oversubscribe --bind-to none}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
status=0

# Runs a command in a folder of its own, and compares that with the CPU's.
run() {
    local folder=$work/$name/$1
    mkdir -p "$folder"
    (cd "$folder" && "${@:2}") >"$work/log" 2>&1 || cat "$work/log"
    if [ -n "$(ls "$folder")" ] && diff -rq "$work/$name/cpu" "$folder"; then
        printf ' %s' "$1"
    else
        printf ' %s:FAILED' "$1"
        status=1
    fi
}

check() {
    local name=$1 line=("$molkern" "${@:3}" --precision exact) on_ranks
    read -ra on_ranks <<<"$2"
    printf '%-24s' "$name"
    run cpu "${line[@]}" --backend cpu
    run "$backend,$backend,cpu" "${line[@]}" --backend "$backend,$backend,cpu"
    for ranks in 1 2 3 4 8; do
        run "$ranks" "${mpirun[@]}" -n "$ranks" "${line[@]}" --backend "$backend" "${on_ranks[@]}"
    done
    echo
}

forces=(--virial --forces forces.npy -o energy.csv)
tz2=$data/amber_tz2_truncoct/tz2.truncoct
run_of_tz2=("$tz2.parm7.gz" "$data/rdf_tz2_truncoct/tz2.truncoct.dcd")
cobrotoxin=("$data"/rdf_cobrotoxin/cobrotoxin.{pdb.gz,xtc})
check domains_cubic "--domains auto" energy "$data"/amber_dhfr_jac/JAC.*.gz "${forces[@]}"
check domains_triclinic "--domains auto" energy "${run_of_tz2[@]}" "${forces[@]}"
check frames_triclinic "--domains none" energy "${run_of_tz2[@]}" "${forces[@]}"
check rdf_cubic "" rdf "${cobrotoxin[@]}" --a "name OW" -o rdf.csv
check rdf_triclinic "" rdf "${run_of_tz2[@]}" --r-max 16 -o rdf.csv
check meshes_cubic "" surface "${cobrotoxin[@]}" --color residue -o mesh.ply -o density.mrc
check meshes_triclinic "" surface "${run_of_tz2[@]}" --color residue -o mesh.ply -o density.mrc
check mesh_in_slabs "" surface "$data/surface_2src/2src.cif.gz" --spacing 0.2 -o mesh.ply
exit $status
